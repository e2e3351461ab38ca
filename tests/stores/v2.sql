BEGIN TRANSACTION;
CREATE TABLE canaries (
        id BIGINT PRIMARY KEY,
        source BIGINT NOT NULL,
        namespace TEXT NOT NULL,
        name TEXT NOT NULL
    );
INSERT INTO "canaries" VALUES(-7766520055238926544,1,'default','test');
INSERT INTO "canaries" VALUES(8551628519173828940,1,'shop','web');
CREATE TABLE canaryd_schema (version BIGINT NOT NULL);
INSERT INTO "canaryd_schema" VALUES(2);
CREATE TABLE daily_latency (
        source BIGINT NOT NULL,
        started_at BIGINT NOT NULL,
        target BIGINT NOT NULL,
        checks BIGINT NOT NULL,
        total_micros BIGINT NOT NULL,
        longest_micros BIGINT NOT NULL,
        PRIMARY KEY (source, started_at, target)
    );
CREATE TABLE gaps (
        canary BIGINT NOT NULL,
        started_at BIGINT NOT NULL,
        ended_at BIGINT NOT NULL,
        state TEXT NOT NULL,
        PRIMARY KEY (canary, started_at)
    );
CREATE TABLE heartbeats (
        location TEXT NOT NULL,
        namespace TEXT NOT NULL,
        canary TEXT NOT NULL,
        body TEXT NOT NULL,
        unloaded_at BIGINT NOT NULL,
        PRIMARY KEY (location, namespace, canary)
    );
INSERT INTO "heartbeats" VALUES('','default','test','{"revision":2,"steps":{"job":{"last":{"at":"2026-12-29T21:55:42.175252264Z","message":"kept","ok":false},"loadedAt":"2026-12-29T21:55:39.251716789Z"}}}',0);
CREATE TABLE hourly_latency (
        source BIGINT NOT NULL,
        started_at BIGINT NOT NULL,
        target BIGINT NOT NULL,
        checks BIGINT NOT NULL,
        total_micros BIGINT NOT NULL,
        longest_micros BIGINT NOT NULL,
        PRIMARY KEY (source, started_at, target)
    );
INSERT INTO "hourly_latency" VALUES(1,1798578000000,-1661745683011758779,4,16471,5824);
INSERT INTO "hourly_latency" VALUES(1,1798578000000,8544699048438695050,17,73066,8832);
CREATE TABLE incidents (
        source BIGINT NOT NULL,
        id BIGINT NOT NULL,
        canary BIGINT NOT NULL,
        started_at_nanos BIGINT NOT NULL,
        ended_at BIGINT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (source, id)
    );
INSERT INTO "incidents" VALUES(1,-7909455102752443683,-7766520055238926544,1798581342177712658,9223372036854775807,'{"id":"123bf87d798a32dd","cause":"target","subject":"job","severity":"critical","state":"down","openingReason":"unhealthy","reason":"unhealthy","message":"the job reported a failure at 2026-12-29T21:55:42Z: kept","startedAt":"2026-12-29T21:55:42.177712658Z","labels":[],"targets":[["default","test","job","heartbeat","job"]],"targetCount":1}');
INSERT INTO "incidents" VALUES(1,3491259716570754802,8551628519173828940,1798581342601913931,9223372036854775807,'{"id":"b0737236f8d4aef2","cause":"target","subject":"app0","severity":"critical","state":"down","openingReason":"status","reason":"status","message":"status 404, expected 2xx","startedAt":"2026-12-29T21:55:42.601913931Z","labels":[["team","team0"]],"targets":[["shop","web","get","http","app0"]],"targetCount":1}');
INSERT INTO "incidents" VALUES(1,-3554769537815598329,8551628519173828940,1798581347593554568,1798581351601,'{"id":"4eaaebf0781f2b07","cause":"target","subject":"app1","severity":"critical","state":"down","openingReason":"status","reason":"status","message":"status 404, expected 2xx","startedAt":"2026-12-29T21:55:47.593554568Z","labels":[["team","team1"]],"targets":[["shop","web","get","http","app1"]],"targetCount":1,"end":["2026-12-29T21:55:51.601771234Z","recovered",null]}');
CREATE TABLE notifications (
        lease TEXT NOT NULL,
        location TEXT NOT NULL,
        notifier TEXT NOT NULL,
        name TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (lease, location, notifier, name)
    );
INSERT INTO "notifications" VALUES('','','default/hook','announced/b0737236f8d4aef2','{"announced":{"incident":{"id":"b0737236f8d4aef2","key":"f8c9557ab59aa3e78add94a7f02bde24","severity":"critical","state":"down","cause":"target","subject":"app0","reason":"status","message":"status 404, expected 2xx","labels":{"canary":"web","canary_namespace":"shop","step":"get","target":"app0","team":"team0","type":"http"},"targets":[{"namespace":"shop","canary":"web","step":"get","target":"app0"}],"targetCount":1,"startedAt":"2026-12-29T21:55:42.601913931Z","endedAt":null,"outcome":null,"url":"https://status.test/?incident=b0737236f8d4aef2"},"severity":"critical","isChosen":true,"toldAt":1798581342973}}');
INSERT INTO "notifications" VALUES('','','default/hook','queued/1798581347770000','{"queued":{"sequence":1798581347770000,"queuedAt":1798581347770,"notice":{"event":"opened","incident":{"id":"4eaaebf0781f2b07","key":"14d3ba88dd020ac0aee80b23e951211f","severity":"critical","state":"down","cause":"target","subject":"app1","reason":"status","message":"status 404, expected 2xx","labels":{"canary":"web","canary_namespace":"shop","step":"get","target":"app1","team":"team1","type":"http"},"targets":[{"namespace":"shop","canary":"web","step":"get","target":"app1"}],"targetCount":1,"startedAt":"2026-12-29T21:55:47.593554568Z","endedAt":null,"outcome":null,"url":"https://status.test/?incident=4eaaebf0781f2b07"}}}}');
INSERT INTO "notifications" VALUES('','','default/hook','queued/1798581351823000','{"queued":{"sequence":1798581351823000,"queuedAt":1798581351823,"notice":{"event":"resolved","incident":{"id":"4eaaebf0781f2b07","key":"14d3ba88dd020ac0aee80b23e951211f","severity":"critical","state":"down","cause":"target","subject":"app1","reason":"status","message":"status 404, expected 2xx","labels":{"canary":"web","canary_namespace":"shop","step":"get","target":"app1","team":"team1","type":"http"},"targets":[{"namespace":"shop","canary":"web","step":"get","target":"app1"}],"targetCount":1,"startedAt":"2026-12-29T21:55:47.593554568Z","endedAt":"2026-12-29T21:55:51.601771234Z","outcome":"recovered","url":"https://status.test/?incident=4eaaebf0781f2b07"}}}}');
CREATE TABLE sources (
        id BIGINT PRIMARY KEY,
        lease TEXT NOT NULL,
        location TEXT NOT NULL,
        writer BIGINT NOT NULL,
        created_at BIGINT NOT NULL,
        kept_from BIGINT NOT NULL,
        alive_at BIGINT NOT NULL,
        UNIQUE (lease, location)
    );
INSERT INTO "sources" VALUES(1,'','',0,1798581339249,1764021339505,1798581359201);
CREATE TABLE spans (
        canary BIGINT NOT NULL,
        target BIGINT NOT NULL,
        started_at BIGINT NOT NULL,
        ended_at BIGINT NOT NULL,
        state TEXT NOT NULL,
        reason TEXT NOT NULL,
        message TEXT NOT NULL,
        incident BIGINT NOT NULL,
        PRIMARY KEY (canary, target, started_at)
    );
INSERT INTO "spans" VALUES(-7766520055238926544,-6749096022100977952,1798581339260,1798581342177,'unknown','','',0);
INSERT INTO "spans" VALUES(-7766520055238926544,-6749096022100977952,1798581342177,9223372036854775807,'down','unhealthy','the job reported a failure at 2026-12-29T21:55:42Z: kept',-7909455102752443683);
INSERT INTO "spans" VALUES(8551628519173828940,-1661745683011758779,1798581339265,1798581342601,'up','','',0);
INSERT INTO "spans" VALUES(8551628519173828940,-1661745683011758779,1798581342601,9223372036854775807,'down','status','status 404, expected 2xx',3491259716570754802);
INSERT INTO "spans" VALUES(8551628519173828940,8544699048438695050,1798581339263,1798581347593,'up','','',0);
INSERT INTO "spans" VALUES(8551628519173828940,8544699048438695050,1798581347593,1798581351598,'down','status','status 404, expected 2xx',-3554769537815598329);
INSERT INTO "spans" VALUES(8551628519173828940,8544699048438695050,1798581351598,9223372036854775807,'up','','',0);
CREATE TABLE targets (
        canary BIGINT NOT NULL,
        id BIGINT NOT NULL,
        step TEXT NOT NULL,
        type TEXT NOT NULL,
        name TEXT NOT NULL,
        labels TEXT NOT NULL,
        PRIMARY KEY (canary, id)
    );
INSERT INTO "targets" VALUES(-7766520055238926544,-6749096022100977952,'job','heartbeat','job','{}');
INSERT INTO "targets" VALUES(8551628519173828940,-1661745683011758779,'get','http','app0','{"team":"team0"}');
INSERT INTO "targets" VALUES(8551628519173828940,8544699048438695050,'get','http','app1','{"team":"team1"}');
CREATE INDEX incidents_by_start ON incidents (source, started_at_nanos, ended_at, canary);
COMMIT;
