PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE chunks (digest TEXT, number INTEGER, data BLOB, PRIMARY KEY (digest, number));
INSERT INTO "chunks" VALUES('c04b0c6495a6da40477f0b78c519398230eb8693d8830a28698a9fca8ed45cb4',0,X'28B52FFD2006310000776F7264730A');
CREATE TABLE copies (
    loss INTEGER, path BLOB, kind TEXT, digest TEXT, size INTEGER, mode INTEGER, is_deleted INTEGER, expected TEXT,
    after TEXT, is_restored INTEGER, PRIMARY KEY (loss, path)
) WITHOUT ROWID;
INSERT INTO "copies" VALUES(1,X'2F686F6D652F6465762F70726F6A6563742F6E6F7465732E6D64','file','c04b0c6495a6da40477f0b78c519398230eb8693d8830a28698a9fca8ed45cb4',6,420,1,'','',0);
CREATE TABLE held (loss INTEGER PRIMARY KEY, paths BLOB);
CREATE TABLE losses (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, time REAL, session TEXT, call TEXT, project BLOB, summary TEXT,
    origin TEXT, stage TEXT, undoes TEXT
);
INSERT INTO "losses" VALUES(1,'60670daa-3',1.79852193410739874838e+09,'one','call-1',X'2F686F6D652F6465762F70726F6A656374','rm notes.md','pass','ended','');
CREATE INDEX losses_by_call ON losses (session, call);
CREATE INDEX copies_by_digest ON copies (digest);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('losses',1);
COMMIT;
