-- An authentication library's tables. Users are only marked as deleted, so no cascade has fired.
CREATE TABLE "user" ("id" text PRIMARY KEY, "email" text NOT NULL, "deletedAt" text);
CREATE TABLE "session" (
    "id" text PRIMARY KEY,
    "userId" text NOT NULL REFERENCES "user" ("id") ON DELETE CASCADE,
    "token" text NOT NULL,
    "impersonatedBy" text
);
CREATE TABLE "account" (
    "id" text PRIMARY KEY,
    "userId" text NOT NULL REFERENCES "user" ("id") ON DELETE CASCADE,
    "accountId" text NOT NULL,
    "providerId" text NOT NULL,
    "password" text
);
CREATE TABLE "verification" ("id" text PRIMARY KEY, "identifier" text NOT NULL, "value" text);
CREATE TABLE "passkey" (
    "id" text PRIMARY KEY,
    "userId" text NOT NULL REFERENCES "user" ("id") ON DELETE CASCADE,
    "credentialID" text NOT NULL
);
CREATE TABLE "passkeyUse" (
    "id" text PRIMARY KEY,
    "passkeyId" text NOT NULL REFERENCES "passkey" ("id") ON DELETE CASCADE
);
CREATE TABLE "organization" ("id" text PRIMARY KEY, "name" text);
CREATE TABLE "member" (
    "id" text PRIMARY KEY,
    "organizationId" text NOT NULL REFERENCES "organization" ("id") ON DELETE CASCADE,
    "userId" text NOT NULL REFERENCES "user" ("id") ON DELETE CASCADE
);
CREATE TABLE "invitation" (
    "id" text PRIMARY KEY,
    "organizationId" text NOT NULL REFERENCES "organization" ("id") ON DELETE CASCADE,
    "inviterId" text NOT NULL REFERENCES "user" ("id") ON DELETE CASCADE
);
CREATE TABLE "subscription" (
    "id" text PRIMARY KEY,
    "referenceId" text NOT NULL,
    "stripeCustomerId" text
);
