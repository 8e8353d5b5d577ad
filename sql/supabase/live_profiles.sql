-- The ids of living accounts, for the truth {"table": "live_profiles", "column": "id"}.
-- Run it as postgres, in Supabase's SQL editor or with psql. Running it again does no harm.
BEGIN;

-- The API does not expose this schema, so the function is reached only through the view.
CREATE SCHEMA IF NOT EXISTS orphan_sweep;
REVOKE ALL ON SCHEMA orphan_sweep FROM PUBLIC, anon, authenticated;

-- A view reads with its owner's rights. Should row security ever apply to that owner, accounts
-- would drop out of the view and look deleted. This turns that into an error. It has the view's
-- owner, because both are made here.
CREATE OR REPLACE FUNCTION orphan_sweep.sees_every_user() RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = '' AS $$
BEGIN
    IF row_security_active('auth.users') THEN
        RAISE insufficient_privilege USING MESSAGE = 'row security hides rows of auth.users';
    END IF;
    RETURN true;
END $$;
REVOKE ALL ON FUNCTION orphan_sweep.sees_every_user() FROM PUBLIC, anon, authenticated;
GRANT EXECUTE ON FUNCTION orphan_sweep.sees_every_user() TO service_role;

-- The join makes the view read-only whatever is granted later: a view of a single table would
-- pass a DELETE on to auth.users.
CREATE OR REPLACE VIEW public.live_profiles AS
SELECT users.id
FROM auth.users CROSS JOIN (SELECT) AS read_only
WHERE users.deleted_at IS NULL AND orphan_sweep.sees_every_user();

REVOKE ALL ON public.live_profiles FROM PUBLIC, anon, authenticated, service_role;
GRANT SELECT ON public.live_profiles TO service_role;

NOTIFY pgrst, 'reload schema';
COMMIT;
