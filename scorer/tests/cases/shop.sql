-- The database behind recorded/. tests/it/shop.rs describes it to the scorer.
CREATE DATABASE shop;
USE shop;
CREATE TABLE digits (d INT PRIMARY KEY);
INSERT INTO digits VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9);
CREATE TABLE countries (code CHAR(2) PRIMARY KEY, name VARCHAR(40));
CREATE TABLE customers (id INT PRIMARY KEY, email VARCHAR(80) NOT NULL, name VARCHAR(40), country CHAR(2), city VARCHAR(40),
  UNIQUE KEY email (email), KEY country (country));
CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT NOT NULL, status VARCHAR(10), ref VARCHAR(20), created INT,
  total INT, coupon_id INT, note VARCHAR(40), body TEXT,
  KEY customer_id (customer_id), KEY ref (ref), KEY status_created (status, created));
CREATE TABLE items (id INT PRIMARY KEY, order_id INT, sku INT, quantity INT, KEY order_id (order_id));
CREATE TABLE archive (id INT, total INT);
CREATE VIEW open_orders AS SELECT id, customer_id, note FROM orders WHERE total > 0;
CREATE VIEW spend AS SELECT customer_id, SUM(total) AS spent FROM orders GROUP BY customer_id;
CREATE TABLE n (i INT PRIMARY KEY);
INSERT INTO n SELECT 1+a.d+10*b.d+100*c.d+1000*e.d+10000*f.d
  FROM digits a,digits b,digits c,digits e,digits f ORDER BY 1;
INSERT INTO countries SELECT LPAD(i,2,'0'), CONCAT('land',i) FROM n WHERE i<=50;
INSERT INTO customers SELECT i, CONCAT('u',i,'@x'), CONCAT('name',i), LPAD(1+i%50,2,'0'), CONCAT('city',i%200) FROM n WHERE i<=5000;
INSERT INTO orders SELECT i, 1+i%5000, IF(i%200=0,'open','done'), CONCAT('r',i), i, i*7919%10007, i%997, CONCAT('n',i), CONCAT('b',i) FROM n;
INSERT INTO items SELECT i, 1+i DIV 2, i%3000, 1+i%5 FROM n WHERE i<=60000;
DROP TABLE n, digits;
ANALYZE TABLE countries, customers, orders, items;
