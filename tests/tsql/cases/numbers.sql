SELECT 7 / 2, -7 / 2, 7 % -2, -7 % 2, 7 / 2.0, 2 + 3 * 4 % 5 --> 3 | -3 | 1 | -1 | 3.500000 | 4
SELECT 2.0 / 3, 1.0 * 10 / 4, 10 / 3.00, 1.5 * 1.25, 0.1 + 0.25, 5.5 % 2 --> 0.666666 | 2.500000 | 3.333333 | 1.875 | 0.35 | 1.5
SELECT Amount / Quantity, Amount * 100 / 3 FROM Sale WHERE Id = 10 --> 1.5000000000000 | 350.000000
SELECT CAST(1 AS decimal(38, 10)) / CAST(3 AS decimal(38, 10)), CAST(0.0000009 AS decimal(30, 10)) * CAST(1 AS decimal(30, 10)) --> 0.333333 | 0.000001
SELECT 3000000000 / 7, CAST(3000000000 AS bigint) / 7 --> 428571428.571428 | 428571428
SELECT 1 / 0 --> error 8134
SELECT 1.5 / 0 --> error 8134
SELECT 1e0 / 0 --> error 8134
SELECT 1 / NULLIF(0, 0), NULL / 0, CASE WHEN 1 = 0 THEN 1 / 0 ELSE 2 END --> NULL | NULL | 2
SELECT CASE WHEN Quantity = 2 THEN 0 ELSE Amount / (Quantity - 2) END FROM Sale WHERE Id < 12 ORDER BY Id --> 2.1000000000000 / 0.0000000000000
SELECT 2147483647 + 1 --> error 8115
SELECT CAST(200 AS tinyint) + CAST(100 AS tinyint) --> error 8115
SELECT CAST(200 AS tinyint) + 100, -CAST(1 AS tinyint), '1' + 2, '1' + '2', 1.5 + '1.2' --> 300 | -1 | 3 | 12 | 2.7
SELECT 'a' + 1 --> error 245
SELECT 'a' - 'b' --> error 8117
SELECT 5 & 3, 5 | 3, 5 ^ 3, ~5, ~CAST(1 AS bit), CAST(1 AS bit) & CAST(0 AS bit), Active + 1 FROM Customer WHERE Id = 1 --> 1 | 7 | 6 | -6 | 0 | 0 | 2
SELECT ROUND(2.5, 0), ROUND(-2.5, 0), ROUND(123.456, 2), ROUND(150.75, 0, 1), ROUND(1250, -2), ROUND(748.58, -1), ROUND(2.5e0, 0), ROUND(0.125e0, 2), ROUND(1.234e0, 2) --> 3.0 | -3.0 | 123.460 | 150.00 | 1300 | 750.00 | 3.0 | 0.13 | 1.23
SELECT ROUND(748.58, -3) --> error 8115
SELECT FLOOR(-1.5), CEILING(1.2), CEILING(9.5), FLOOR(7), CEILING(1.2e0), ABS(-1.50), SIGN(-3), SIGN(1.5) --> -2 | 2 | 10 | 7 | 2.0 | 1.50 | -1 | 1.0
SELECT POWER(2, 10), POWER(2, -1), POWER(2.0, -1), POWER(2.5, 2), SQRT(16), SQUARE(3), LOG(8, 2), LOG10(1000), EXP(0), ROUND(PI(), 2) --> 1024 | 0 | 0.5 | 6.3 | 4.0 | 9.0 | 3.0 | 3.0 | 1.0 | 3.14
SELECT POWER(2, 31) --> error 8115
SELECT POWER(CAST(3 AS bigint), 20), DEGREES(PI()), RADIANS(180) --> 3486784401 | 180.0 | 3
SELECT SQRT(-1) --> error 3623
SELECT GREATEST(1, NULL, 2.5), LEAST('b', 'A', 'c'), CHOOSE(2, 'a', 'b'), CHOOSE(3, 'a', 'b'), COALESCE(NULL, 1, 2.5) --> 2.5 | A | b | NULL | 1.0
SELECT CAST(10 AS money) / 3, CAST(1.5 AS money) * 2, $1.25 + 1, CAST(1 AS money) * 1.5 --> 3.3333 | 3.0000 | 2.2500 | 1.50000
SELECT SUM(Amount), AVG(Amount), AVG(Quantity), COUNT(Amount), MIN(Amount), AVG(1.0 * Quantity), AVG(CAST(Quantity AS float)) FROM Sale --> 35.75 | 11.916666 | 3 | 3 | 5.00 | 3.750000 | 3.75
SELECT SUM(Quantity), COUNT(*), MAX(Id), AVG(Amount) FROM Sale WHERE 1 = 0 --> NULL | 0 | NULL | NULL
SELECT SUM(DISTINCT Quantity), COUNT(DISTINCT Quantity), ROUND(STDEV(Quantity), 3), ROUND(VARP(Quantity), 6) FROM Sale --> 13 | 3 | 2.363 | 4.1875
SELECT SUM(v) FROM (VALUES (2147483647), (1)) t(v) --> error 8115
SELECT SUM(Active) FROM Customer --> error 8117
SELECT COUNT(DISTINCT r), MIN(IIF(r >= 0 AND r < 1, 1, 0)) FROM (SELECT RAND() r FROM Sale) t --> 1 | 1
SELECT COUNT(DISTINCT g), MIN(LEN(g)) FROM (SELECT NEWID() g FROM Sale) t --> 4 | 36
SELECT SUM(value) FROM GENERATE_SERIES(1, 10, 3) --> 22
SELECT CAST(2.9 AS int), CAST(-2.9 AS int), CAST(2.9e0 AS int), CAST(CAST(2.9 AS money) AS int), CAST(2.55 AS decimal(3, 1)), CAST(2.5 AS decimal) --> 2 | -2 | 2 | 3 | 2.6 | 3
SELECT CAST(' 12 ' AS int), CAST('' AS int), CAST('-3' AS smallint), CAST('1.25' AS decimal(3, 1)), CAST('1e2' AS float), CAST('$1,000.5' AS money), CAST('' AS float) --> 12 | 0 | -3 | 1.3 | 100.0 | 1000.5000 | 0.0
SELECT CAST('1.5' AS int) --> error 245
SELECT CAST('' AS decimal(5, 2)) --> error 8114
SELECT CAST(1000 AS decimal(4, 2)) --> error 8115
SELECT TRY_CAST('1.5' AS int), TRY_CAST('1e2' AS decimal), TRY_CONVERT(tinyint, 300), TRY_CAST('1_0' AS int), TRY_CAST('0x10' AS int), TRY_CAST('inf' AS float), TRY_CAST('1e999' AS float) --> NULL | NULL | NULL | NULL | NULL | NULL | NULL
SELECT CAST('true' AS bit), CAST('FALSE' AS bit), CAST('2' AS bit), CAST(0.1 AS bit), CAST('' AS bit), TRY_CAST('yes' AS bit), CAST(CAST(1 AS bit) AS varchar) --> 1 | 0 | 1 | 1 | 0 | NULL | 1
SELECT CAST(0.5 AS varchar), CAST(-0.50 AS varchar), CAST(123 AS varchar(2)), CAST(1234567e0 AS varchar), CAST(0.1e0 AS varchar), CONVERT(varchar, CAST(1234567.891 AS money), 1), CAST(CAST(1.5 AS money) AS varchar) --> 0.5 | -0.50 | * | 1.23457e+006 | 0.1 | 1,234,567.89 | 1.50
SELECT CAST(123.45 AS varchar(3)) --> error 8115
SELECT CAST('6f9619ff-8b86-d011-b42d-00c04fc964ff' AS uniqueidentifier), CAST(CAST('{6f9619ff-8b86-d011-b42d-00c04fc964ff}' AS uniqueidentifier) AS char(36)), TRY_CAST('x' AS uniqueidentifier) --> 6f9619ff-8b86-d011-b42d-00c04fc964ff | 6F9619FF-8B86-D011-B42D-00C04FC964FF | NULL
SELECT COUNT(*) FROM Customer WHERE Id = '1' OR Active = 'false' --> 2
SELECT COUNT(*) FROM Customer WHERE Name = 1 --> error 245
SELECT CASE WHEN 1 = 1 THEN 'a' ELSE 0 END --> error 245
SELECT FORMAT(1234567.891, 'N2'), FORMAT(1234.5, 'N0'), FORMAT(7, 'D3'), FORMAT(7, '000'), FORMAT(0.256, 'P1'), FORMAT(1234.5, 'C', 'en-US'), FORMAT(-1234.5, 'F1') --> 1,234,567.89 | 1,235 | 007 | 007 | 25.6% | $1,234.50 | -1234.5
SELECT FORMAT(1234.5, '#,##0.00'), FORMAT(0.5, '#.##'), FORMAT(1, '0.0#'), FORMAT(0.256, '0.0%'), FORMAT(-0.001, '0.0'), FORMAT(-5, '0;(0)'), FORMAT(2.675e0, '0.00'), FORMAT(CAST(NULL AS int), '0') --> 1,234.50 | .5 | 1.0 | 25.6% | 0.0 | (5) | 2.68 | NULL
