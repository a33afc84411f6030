-- Posts with key-value metadata. One author writes most, a few posts draw most comments, and old spam is gone.
CREATE TABLE users (id INT PRIMARY KEY, login VARCHAR(30) NOT NULL, role VARCHAR(12) NOT NULL, UNIQUE KEY (login));
INSERT INTO users SELECT n, CONCAT('author', n), IF(n <= 3, 'admin', 'author') FROM numbers WHERE n <= 200;

CREATE TABLE posts (
  id INT PRIMARY KEY, author_id INT NOT NULL, parent_id INT NOT NULL, type VARCHAR(20) NOT NULL,
  status VARCHAR(20) NOT NULL, slug VARCHAR(100) NOT NULL, guid VARCHAR(100) NOT NULL, title VARCHAR(100) NOT NULL,
  content TEXT NOT NULL, published DATETIME NOT NULL, modified DATETIME NOT NULL, views INT NOT NULL,
  KEY (slug), KEY type_status_date (type, status, published, id), KEY (author_id), KEY (parent_id));
INSERT INTO posts SELECT n, 1 + FLOOR(POW(RAND(19), 6) * 200), IF(n % 4 = 0, n - 1, 0),
  CASE WHEN n % 4 = 0 THEN 'revision' WHEN n % 400 = 1 THEN 'page' ELSE 'post' END,
  CASE WHEN n % 4 = 0 THEN 'inherit' WHEN n % 250 = 2 THEN 'draft' ELSE 'publish' END, CONCAT('post-', n),
  CONCAT('https://blog.example/?p=', n), CONCAT(ELT(1 + n % 3, 'Notes on ', 'Why ', 'How to '), LEFT(MD5(n), 10)),
  CONCAT('the story of ', MD5(-n), IF(n % 5 = 0, ' and a recipe', '')), '2015-01-01' + INTERVAL n * 283824000 DIV {3} SECOND,
  '2015-02-01' + INTERVAL n * 283824000 DIV {3} SECOND, FLOOR(POW(RAND(32452843), 10) * 100000) FROM numbers WHERE n <= {3};

CREATE TABLE postmeta (
  id INT PRIMARY KEY, post_id INT NOT NULL, meta_key VARCHAR(60) NOT NULL, meta_value TEXT, KEY (post_id), KEY (meta_key));
INSERT INTO postmeta SELECT n, CEIL(n * 3 / 8),
  CASE WHEN n % 1000 = 7 THEN 'featured' WHEN n % 8 = 0 THEN 'price' WHEN n % 8 = 1 THEN 'thumbnail' ELSE 'edit_lock' END,
  IF(n % 1000 = 7, 'yes', n) FROM numbers WHERE n <= {8};

CREATE TABLE comments (
  id INT PRIMARY KEY, post_id INT NOT NULL, parent_id INT NOT NULL, email VARCHAR(60) NOT NULL, ip VARCHAR(20) NOT NULL,
  approved VARCHAR(8) NOT NULL, created DATETIME NOT NULL, karma INT NOT NULL, body TEXT NOT NULL,
  KEY (post_id), KEY (approved, created), KEY (parent_id));
INSERT INTO comments SELECT n, 1 + FLOOR(POW(RAND(23), 8) * {3}), IF(n % 5 = 0, 0, n - 1),
  CONCAT('reader', FLOOR(POW(RAND(67867967), 2) * {1}), '@mail.example'), CONCAT('10.', n % 250, '.', n % 199, '.7'),
  CASE WHEN n > {5.8} AND n % 2 = 0 THEN 'spam' WHEN n % 900 = 0 THEN '0' ELSE '1' END,
  '2015-01-01' + INTERVAL n * 283824000 DIV {6} SECOND, FLOOR(POW(RAND(122949829), 12) * 500), CONCAT('thanks for this ', n)
  FROM numbers WHERE n <= {6};

CREATE TABLE terms (id INT PRIMARY KEY, slug VARCHAR(30) NOT NULL, taxonomy VARCHAR(20) NOT NULL, KEY (slug));
INSERT INTO terms SELECT n, CONCAT('term-', n), IF(n <= 20, 'category', 'tag') FROM numbers WHERE n <= 300;

CREATE TABLE post_terms (post_id INT NOT NULL, term_id INT NOT NULL, PRIMARY KEY (post_id, term_id), KEY (term_id));
INSERT INTO post_terms SELECT CEIL(n / 2), IF(n % 2, 1 + FLOOR(POW(RAND(31), 8) * 20), 21 + FLOOR(POW(RAND(179424673), 3) * 280))
  FROM numbers WHERE n <= {6};

CREATE VIEW published_posts AS SELECT * FROM posts WHERE type = 'post' AND status = 'publish';
CREATE VIEW front_page AS SELECT id, title FROM published_posts ORDER BY published DESC LIMIT 10;
CREATE VIEW comment_counts AS SELECT post_id, COUNT(*) AS comments FROM comments GROUP BY post_id;
