-- Which of these ids are living accounts, for the truth {"rpc": "live_profile_ids"}.
-- Run it as postgres, in Supabase's SQL editor or with psql. Running it again does no harm.
BEGIN;

-- One array is one row, which the API's row cap cannot shorten. With row_security off, a policy
-- that would hide an account raises an error instead. An empty list asks for a few living ids,
-- from which the sweep takes its canary.
CREATE OR REPLACE FUNCTION public.live_profile_ids(ids uuid[]) RETURNS uuid[]
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = '' SET row_security = off AS $$
    SELECT CASE WHEN cardinality(ids) = 0
        THEN ARRAY(SELECT id FROM auth.users WHERE deleted_at IS NULL ORDER BY id LIMIT 16)
        ELSE ARRAY(SELECT id FROM auth.users WHERE deleted_at IS NULL AND id = ANY (ids))
    END
$$;

REVOKE ALL ON FUNCTION public.live_profile_ids(uuid[]) FROM PUBLIC, anon, authenticated;
GRANT EXECUTE ON FUNCTION public.live_profile_ids(uuid[]) TO service_role;

NOTIFY pgrst, 'reload schema';
COMMIT;
