-- The noise makes the files large enough to be shared among tasks.
CREATE TEMPORARY VIEW generated AS
SELECT id, CAST(nullif(id % 41, 7) AS INT) AS k, CAST(id % 5 AS INT) AS g, CAST(id * 7 % 1000 / 8 AS DECIMAL(9, 3)) AS d,
  IF(id % 13 = 0, NULL, 'a string too long to inline ' || id % 97) AS s,
  named_struct('tags', array('a tag too long to inline ' || id % 3, NULL), 'by', map('key' || id % 2, id % 4)) AS n,
  md5(CAST(id AS STRING)) AS noise
FROM range(6000);
CREATE TABLE a AS SELECT * FROM generated WHERE id < 2000;
INSERT INTO a SELECT * FROM generated WHERE id >= 2000 AND id < 4000;
INSERT INTO a SELECT * FROM generated WHERE id >= 4000;
CREATE TABLE b AS SELECT id * 2 AS id, k + 20 AS k, g, s, noise FROM generated WHERE id % 3 = 0;
INSERT INTO b SELECT id * 2 AS id, k + 20 AS k, g, s, noise FROM generated WHERE id % 3 = 1;
DELETE FROM b WHERE id % 10 = 4;
CREATE TABLE few AS SELECT * FROM VALUES (1, 'one'), (2, 'two'), (2, 'again'), (99, 'none'), (NULL, 'null') AS few(k, word);
CREATE TABLE nothing (k INT);
