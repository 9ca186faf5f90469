CREATE TABLE entries (mod TEXT, key TEXT, value TEXT, bytes INTEGER, version INTEGER, PRIMARY KEY (mod, key));
INSERT INTO entries VALUES ('probe', 'greeting', '{"text":"héllo"}', 25, 1);
CREATE TABLE counter AS SELECT 1 AS version;
PRAGMA user_version = 1;
