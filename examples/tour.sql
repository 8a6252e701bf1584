-- A table drifts, and four views each do what their mode says.
-- Run it with: nunatak sql -f examples/tour.sql

-- Start afresh, so that the tour can be run twice.
DROP NAMESPACE IF EXISTS tour CASCADE;
CREATE NAMESPACE tour;
USE tour;

CREATE TABLE orders (id INT NOT NULL, customer STRING, total DECIMAL(9,2));
INSERT INTO orders VALUES (1, 'Ada', 19.90), (2, 'Grace', 250.00);

-- The same query, four times.
CREATE VIEW strict   WITH SCHEMA BINDING        AS SELECT * FROM orders;
CREATE VIEW steady   WITH SCHEMA COMPENSATION   AS SELECT * FROM orders;
CREATE VIEW widening WITH SCHEMA TYPE EVOLUTION AS SELECT * FROM orders;
CREATE VIEW growing  WITH SCHEMA EVOLUTION      AS SELECT * FROM orders;

-- The table gains a column. No file is rewritten: old rows read the default that it came with...
ALTER TABLE orders ADD COLUMN channel STRING NOT NULL DEFAULT 'store';
-- ...and new rows take the default of their day.
ALTER TABLE orders ALTER COLUMN channel SET DEFAULT 'web';
INSERT INTO orders (id, customer, total) VALUES (3, 'Edsger', 7.50);

-- BINDING keeps its columns, and ignores the new one.
SELECT * FROM strict ORDER BY id;

-- The ids outgrow INT. Ask first what widening them would do to each view...
EXPLAIN ALTER TABLE orders ALTER COLUMN id TYPE BIGINT;
-- ...and do it anyway. From here on `strict` refuses to answer; the README shows its error.
ALTER TABLE orders ALTER COLUMN id TYPE BIGINT;

-- COMPENSATION casts `id` back to the INT that its readers expect.
SELECT * FROM steady ORDER BY id;

-- TYPE EVOLUTION takes the new type, and keeps its columns.
SELECT * FROM widening ORDER BY id;

-- EVOLUTION takes the new type and the new column.
SELECT * FROM growing ORDER BY id;

SHOW SCHEMA HISTORY orders;
SHOW SCHEMA HISTORY growing;
