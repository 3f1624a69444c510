-- Three years of a chain of shops and its web site. Values are hashed from the row number, and skewed.
CREATE FUNCTION pg_temp.draw(n bigint, salt int, choices int, skew float8 DEFAULT 1) RETURNS int
LANGUAGE sql IMMUTABLE
RETURN 1 + floor(choices * power((hashint8extended(n, salt) & 1073741823) / 1073741824.0::float8, skew));

CREATE TABLE calendar AS
SELECT n AS day_id, day, extract(year FROM day)::int AS year, extract(quarter FROM day)::int AS quarter,
       extract(month FROM day)::int AS month, extract(isodow FROM day) > 5 AS is_weekend
FROM generate_series(1, 1096) n, LATERAL (SELECT date '2022-12-31' + n) d (day);

CREATE TABLE shop AS
SELECT n AS shop_id, 'Shop ' || n AS shop_name, 'District ' || pg_temp.draw(n, 1, 40) AS district,
       (ARRAY['North', 'South', 'East', 'West', 'Central'])[pg_temp.draw(n, 2, 5)] AS region
FROM generate_series(1, 300) n;

CREATE TABLE item AS
SELECT n AS item_id, 'Item ' || md5(n::text)::varchar(10) AS item_name,
       'Brand ' || pg_temp.draw(n, 3, 400) AS brand, 'Class ' || pg_temp.draw(n, 4, 60) AS class,
       (ARRAY['Books', 'Garden', 'Home', 'Music', 'Shoes', 'Sports', 'Tools', 'Toys'])[pg_temp.draw(n, 5, 8)]
           AS category,
       (pg_temp.draw(n, 6, 20000) * 0.01)::numeric(7,2) AS list_price
FROM generate_series(1, 20000) n;

CREATE TABLE shopper AS
SELECT n AS shopper_id, 'Shopper ' || n AS shopper_name, 1940 + pg_temp.draw(n, 7, 65) AS born,
       (ARRAY['none', 'bronze', 'silver', 'gold'])[pg_temp.draw(n, 8, 4, 2)] AS tier,
       'Town ' || pg_temp.draw(n, 9, 900, 2) AS town
FROM generate_series(1, 200000) n;

CREATE TABLE shop_sale AS
SELECT n::bigint AS sale_id, 1 + n / 2738 AS day_id, pg_temp.draw(n / 4, 10, 300, 1.5) AS shop_id,
       pg_temp.draw(n, 11, 20000, 2) AS item_id,
       CASE WHEN pg_temp.draw(n / 4, 12, 10) > 1 THEN pg_temp.draw(n / 4, 13, 200000, 1.5) END AS shopper_id,
       pg_temp.draw(n, 14, 12, 3) AS quantity, (pg_temp.draw(n, 15, 30000, 2) * 0.01)::numeric(9,2) AS paid,
       (pg_temp.draw(n, 16, 6000) * 0.01 - 15)::numeric(9,2) AS profit
FROM generate_series(1, 3000000) n;

CREATE TABLE web_sale AS
SELECT n::bigint AS sale_id, 1 + n / 913 AS day_id, pg_temp.draw(n, 17, 20000, 2) AS item_id,
       pg_temp.draw(n / 2, 18, 200000, 1.2) AS shopper_id, pg_temp.draw(n, 19, 12, 3) AS quantity,
       (pg_temp.draw(n, 20, 30000, 2) * 0.01)::numeric(9,2) AS paid,
       (pg_temp.draw(n, 21, 6000) * 0.01 - 10)::numeric(9,2) AS profit
FROM generate_series(1, 1000000) n;

CREATE TABLE refund AS
SELECT sale_id, least(1096, day_id + pg_temp.draw(sale_id, 22, 30)) AS day_id, paid AS amount,
       (ARRAY['faulty', 'late', 'unwanted', 'wrong size'])[pg_temp.draw(sale_id, 23, 4)] AS reason
FROM shop_sale WHERE pg_temp.draw(sale_id, 24, 15) = 1;

ALTER TABLE calendar ADD PRIMARY KEY (day_id);
ALTER TABLE shop ADD PRIMARY KEY (shop_id);
ALTER TABLE item ADD PRIMARY KEY (item_id);
ALTER TABLE shopper ADD PRIMARY KEY (shopper_id);
ALTER TABLE shop_sale ADD PRIMARY KEY (sale_id);
ALTER TABLE web_sale ADD PRIMARY KEY (sale_id);
ALTER TABLE refund ADD PRIMARY KEY (sale_id);
CREATE INDEX ON shop_sale (day_id);
CREATE INDEX ON shop_sale (item_id);
CREATE INDEX ON shop_sale (shopper_id);
CREATE INDEX ON web_sale (day_id);
CREATE INDEX ON web_sale (item_id);
CREATE INDEX ON web_sale (shopper_id);
