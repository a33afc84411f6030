-- A few customers place most orders, a few products sell most, and nearly every order is delivered.
CREATE TABLE categories (id INT PRIMARY KEY, parent_id INT, name VARCHAR(40) NOT NULL, KEY (parent_id));
INSERT INTO categories SELECT n, NULLIF(n DIV 4, 0), CONCAT('category ', n) FROM numbers WHERE n <= 40;

CREATE TABLE customers (
  id INT PRIMARY KEY, email VARCHAR(60) NOT NULL, name VARCHAR(40) NOT NULL, phone VARCHAR(20) NOT NULL,
  country CHAR(2) NOT NULL, city VARCHAR(30) NOT NULL, is_vip TINYINT NOT NULL, joined DATE NOT NULL,
  UNIQUE KEY (email), KEY (phone), KEY (country));
INSERT INTO customers SELECT n, CONCAT('user', n, '@', ELT(1 + n % 3, 'mail', 'post', 'inbox'), '.example'),
  CONCAT(ELT(1 + n % 5, 'Ada', 'Bo', 'Cy', 'Di', 'Ed'), ' ', LEFT(MD5(n), 8)), 5550000000 + n,
  ELT(1 + FLOOR(POW(RAND(11), 6) * 8), 'US', 'DE', 'GB', 'FR', 'JP', 'BR', 'NO', 'IS'),
  CONCAT('city ', FLOOR(POW(RAND(7919), 3) * 500)), n % 200 = 0, '2020-01-01' + INTERVAL n * 1460 DIV {1.5} DAY
  FROM numbers WHERE n <= {1.5};

CREATE TABLE products (
  id INT PRIMARY KEY, category_id INT NOT NULL, sku VARCHAR(20) NOT NULL, title VARCHAR(80) NOT NULL,
  price DECIMAL(8, 2) NOT NULL, stock INT NOT NULL, UNIQUE KEY (sku), KEY (category_id));
INSERT INTO products SELECT n, 1 + FLOOR(POW(RAND(313), 3) * 40), 100000 + n,
  CONCAT(ELT(1 + n % 4, 'red', 'blue', 'steel', 'oak'), ' ', ELT(1 + n % 3, 'chair', 'lamp', 'kettle'), ' ', n),
  1 + POW(RAND(104729), 3) * 900, n % 50 FROM numbers WHERE n <= {0.08};

CREATE TABLE orders (
  id INT PRIMARY KEY, customer_id INT NOT NULL, status VARCHAR(12) NOT NULL, reference VARCHAR(20) NOT NULL,
  created DATETIME NOT NULL, shipped DATETIME, total DECIMAL(10, 2) NOT NULL, coupon VARCHAR(12),
  tracking VARCHAR(20) NOT NULL, note VARCHAR(80) NOT NULL,
  KEY (customer_id), KEY (status, created), KEY (created), KEY (reference));
INSERT INTO orders SELECT n, 1 + FLOOR(POW(RAND(17), 5) * {1.5}),
  CASE WHEN n > {5.98} THEN 'new' WHEN n % 500 = 0 THEN 'refunded' WHEN n % 25 = 0 THEN 'cancelled' ELSE 'delivered' END,
  7000000 + n, '2022-01-01' + INTERVAL n * 63072000 DIV {6} SECOND,
  IF(n > {5.98}, NULL, '2022-01-03' + INTERVAL n * 63072000 DIV {6} SECOND), 5 + POW(RAND(15485863), 4) * 2000,
  IF(n % 40 = 0, CONCAT('SAVE', n DIV 40 % 30), NULL), CONCAT('TRK', n),
  CASE WHEN n % 3 = 0 THEN 'leave at the door' WHEN n % 1000 = 1 THEN 'gift wrap, please' ELSE '' END
  FROM numbers WHERE n <= {6};

CREATE TABLE order_items (
  id INT PRIMARY KEY, order_id INT NOT NULL, product_id INT NOT NULL, quantity INT NOT NULL,
  price DECIMAL(8, 2) NOT NULL, warehouse INT NOT NULL, KEY (order_id), KEY (product_id));
INSERT INTO order_items SELECT n, CEIL(n * 3 / 4), 1 + FLOOR(POW(RAND(3571), 5) * {0.08}),
  1 + FLOOR(POW(RAND(982451), 8) * 20), 1 + n % 300, FLOOR(POW(RAND(611953), 3) * 100) FROM numbers WHERE n <= {8};

CREATE TABLE reviews (
  id INT PRIMARY KEY, product_id INT NOT NULL, customer_id INT NOT NULL, stars TINYINT NOT NULL, body TEXT NOT NULL,
  KEY (product_id));
INSERT INTO reviews SELECT n, 1 + FLOOR(POW(RAND(29), 4) * {0.08}), 1 + FLOOR(RAND(86028121) * {1.5}),
  5 - FLOOR(POW(RAND(49979687), 4) * 5), CONCAT(IF(n % 2, 'works well ', 'as described '), MD5(n))
  FROM numbers WHERE n <= {2};

CREATE TABLE order_archive (id INT NOT NULL, customer_id INT NOT NULL, total DECIMAL(14, 2) NOT NULL);

CREATE VIEW open_orders AS SELECT * FROM orders WHERE status = 'new';
CREATE VIEW latest_orders AS SELECT * FROM orders ORDER BY id DESC LIMIT 50;
CREATE VIEW biggest_orders AS SELECT id, total FROM orders ORDER BY total DESC LIMIT 10;
CREATE VIEW customer_spend AS SELECT customer_id, COUNT(*) AS orders, SUM(total) AS spent FROM orders GROUP BY customer_id;
CREATE VIEW order_details AS SELECT o.id, o.created, o.tracking, o.total, c.email, c.city
  FROM orders o JOIN customers c ON c.id = o.customer_id;
