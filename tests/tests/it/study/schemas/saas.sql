-- An event log in which one account has about a third of the rows, and a tree of folders.
CREATE TABLE accounts (
  id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, plan VARCHAR(12) NOT NULL, region VARCHAR(8) NOT NULL, UNIQUE KEY (name));
INSERT INTO accounts SELECT n, CONCAT('account ', n), CASE WHEN n <= 5 THEN 'enterprise' WHEN n % 10 = 0 THEN 'team' ELSE 'free' END,
  ELT(1 + n % 3, 'eu', 'us', 'asia') FROM numbers WHERE n <= {0.05};

CREATE TABLE members (
  id INT PRIMARY KEY, account_id INT NOT NULL, email VARCHAR(60) NOT NULL, external_id VARCHAR(20) NOT NULL,
  token CHAR(32) NOT NULL, role VARCHAR(10) NOT NULL, last_seen DATETIME NOT NULL,
  KEY (account_id), UNIQUE KEY (email), KEY (external_id));
INSERT INTO members SELECT n, 1 + FLOOR(POW(RAND(37), 4) * {0.05}), CONCAT('member', n, '@corp.example'), 900000 + n, MD5(n),
  IF(n % 100 = 0, 'owner', 'user'), '2024-12-31' - INTERVAL FLOOR(POW(RAND(15487469), 3) * 700) DAY FROM numbers WHERE n <= {2};

CREATE TABLE events (
  id BIGINT PRIMARY KEY, account_id INT NOT NULL, member_id INT NOT NULL, kind VARCHAR(16) NOT NULL, at DATETIME NOT NULL,
  request_id CHAR(16) NOT NULL, status SMALLINT NOT NULL, millis INT NOT NULL, payload JSON NOT NULL,
  KEY (account_id, at), KEY (member_id), KEY (at));
INSERT INTO events SELECT n, IF(n % 3 = 0, 1, 1 + FLOOR(POW(RAND(41), 2) * {0.05})), 1 + FLOOR(POW(RAND(86028157), 4) * {2}),
  CASE WHEN n % 2000 = 0 THEN 'export' WHEN n % 20 = 0 THEN 'login' WHEN n % 4 = 0 THEN 'click' ELSE 'view' END,
  '2024-01-01' + INTERVAL n * 31536000 DIV {8} SECOND, LEFT(MD5(n), 16), IF(n BETWEEN {7} AND {7.02}, 500, 200),
  FLOOR(POW(RAND(49979693), 9) * 9000), JSON_OBJECT('page', CONCAT('/p/', n % 1000)) FROM numbers WHERE n <= {8};

CREATE TABLE invoices (
  id INT PRIMARY KEY, account_id INT NOT NULL, number VARCHAR(16) NOT NULL, issued DATE NOT NULL, paid DATE,
  cents INT NOT NULL, UNIQUE KEY (number), KEY (issued));
INSERT INTO invoices SELECT n, 1 + n % {0.05}, 20000000 + n, '2022-01-01' + INTERVAL n * 1095 DIV {1.5} DAY,
  IF(n % 150 = 0, NULL, '2022-01-15' + INTERVAL n * 1095 DIV {1.5} DAY), 900 + FLOOR(POW(RAND(43), 6) * 500000)
  FROM numbers WHERE n <= {1.5};

CREATE TABLE folders (id INT PRIMARY KEY, parent_id INT, owner_id INT NOT NULL, name VARCHAR(30) NOT NULL, KEY (parent_id));
INSERT INTO folders SELECT n, NULLIF((n + 2) DIV 4, 0), 1 + n % {2}, CONCAT('folder ', n) FROM numbers WHERE n <= {4};

CREATE TABLE daily_usage (account_id INT NOT NULL, day DATE NOT NULL, events INT NOT NULL, PRIMARY KEY (account_id, day));

CREATE VIEW failures AS SELECT e.id, e.account_id, e.at, e.request_id FROM events e WHERE e.status >= 500;
CREATE VIEW activity AS SELECT e.id, e.at, e.kind, m.email, a.name AS account
  FROM events e JOIN members m ON m.id = e.member_id JOIN accounts a ON a.id = e.account_id;
