SELECT v, ROW_NUMBER() OVER (ORDER BY CAST(v AS int)), SUM(CAST(v AS int)) OVER (PARTITION BY CAST(v AS int) % 2) FROM (VALUES ('10'), ('9')) t(v) ORDER BY CAST(v AS int) --> 9 | 1 | 9 / 10 | 2 | 10
SELECT RANK() OVER (ORDER BY DATEDIFF(day, Sold, GETDATE())), RANK() OVER (ORDER BY Amount / Quantity DESC) FROM Sale ORDER BY Id --> 4 | 3 / 3 | 1 / 2 | 2 / 1 | 4
SELECT COUNT(*) FROM (SELECT ROW_NUMBER() OVER (ORDER BY NEWID()) n FROM Sale) t WHERE n < 3 --> refused NEWID
SELECT AVG(CASE WHEN Quantity > 2 THEN Amount * Quantity + Amount / Quantity ELSE Amount * 1.1 - Amount / 2 END) FROM Sale --> 30.0500000000000
SELECT c.Id FROM Customer c LEFT JOIN (VALUES ('1'), ('02')) t(v) ON t.v = c.Id WHERE t.v IS NOT NULL ORDER BY 1 --> 1 / 2
SELECT COUNT(*) FROM Customer c FULL JOIN (VALUES ('1'), ('7')) t(v) ON t.v = c.Id --> 5
SELECT c.Id, (SELECT COUNT(*) FROM Sale s WHERE DATEADD(day, c.Id * 10, s.Sold) > '2024-03-01' AND CAST(s.Id AS varchar) LIKE '1%') FROM Customer c ORDER BY 1 --> 1 | 1 / 2 | 3 / 3 | 4 / 4 | 4
SELECT c.Id, x.n FROM Customer c OUTER APPLY (SELECT TOP 1 CAST(s.Amount AS int) / c.Id AS n FROM Sale s WHERE s.CustomerId = c.Id ORDER BY DATEDIFF(day, s.Sold, GETDATE())) x ORDER BY 1 --> 1 | 20 / 2 | 2 / 3 | NULL / 4 | NULL
SELECT c.Id, s.Id FROM Customer c LEFT JOIN Sale s ON s.Id = (SELECT MAX(Id) FROM Sale WHERE CustomerId = c.Id) ORDER BY 1 --> 1 | 11 / 2 | 12 / 3 | NULL / 4 | 13
SELECT CAST(v AS int) FROM (VALUES ('1'), ('x')) t(v) WHERE ISNUMERIC(v) = 1 --> 1
SELECT CASE WHEN ISDATE(v) = 1 THEN CAST(v AS date) END, IIF(CHARINDEX('/', v) > 0, LEFT(v, CHARINDEX('/', v) - 1), v) FROM (VALUES ('1/2/2024'), ('x')) t(v) ORDER BY v --> 2024-01-02 | 1 / NULL | x
SELECT DISTINCT DATEADD(month, DATEDIFF(month, 0, Sold), 0) m FROM Sale ORDER BY DATEADD(month, DATEDIFF(month, 0, Sold), 0) DESC --> 2024-03-01 00:00:00 / 2024-02-01 00:00:00 / 2024-01-01 00:00:00
SELECT LEFT(Name, LEN(Name) - 2), COUNT(*) FROM Customer GROUP BY ROLLUP (LEFT(Name, LEN(Name) - 2)) ORDER BY 2, 1 --> Ali | 1 / b | 1 / Ca | 1 / Do | 1 / NULL | 4
SELECT CONVERT(varchar(7), DATEADD(hour, 1, Sold), 120), MAX(CONCAT(FORMAT(Amount, 'N1'), '/', CONVERT(varchar, Sold, 106))) FROM Sale WHERE Id < 12 GROUP BY CONVERT(varchar(7), DATEADD(hour, 1, Sold), 120) --> 2024-01 | 10.5/31 Jan 2024 / 2024-02 | 20.3/15 Feb 2024
SELECT STRING_AGG(CONCAT(Id, ':', CAST(Amount AS int)), ',') WITHIN GROUP (ORDER BY DATEDIFF(day, Sold, GETDATE())) FROM Sale --> 13:,12:5,11:20,10:10
SELECT COUNT(*) FROM Sale s WHERE EXISTS (SELECT 1 FROM Customer c WHERE CAST(c.Id AS varchar) = s.CustomerId AND DATEDIFF(day, s.Sold, GETDATE()) > 20) --> 3
SELECT dbo.Band(SUM(Amount), 6), dbo.Total(CustomerId) FROM Sale GROUP BY CustomerId ORDER BY CustomerId --> high | 30.75 / low | 5.00 / none | 0.00
SELECT c.Id, j.value FROM Customer c CROSS APPLY OPENJSON(CONCAT('[', c.Id * 1.5, ']')) j WHERE c.Id < 3 ORDER BY 1 --> 1 | 1.5 / 2 | 3.0
SELECT c.Id, (SELECT TOP 1 value FROM STRING_SPLIT(c.Name, 'l') ORDER BY LEN(value) DESC) FROM Customer c WHERE Id IN (1, 3) ORDER BY 1 --> 1 | ice / 3 | Car
WITH p AS (SELECT Id, CAST(Name + ',' AS varchar(50)) rest, CAST('' AS varchar(50)) part FROM Customer WHERE Id = 2 UNION ALL SELECT Id, CAST(STUFF(rest, 1, 1, '') AS varchar(50)), CAST(LEFT(rest, 1) AS varchar(50)) FROM p WHERE LEN(rest) > 1) SELECT COUNT(DISTINCT part) FROM p --> 3
WITH d AS (SELECT MIN(Sold) x, MAX(Sold) y FROM Sale UNION ALL SELECT DATEADD(month, 1, x), y FROM d WHERE DATEADD(month, 1, x) <= y) SELECT x FROM d ORDER BY x --> 2024-01-31 10:30:00 / 2024-02-29 10:30:00
UPDATE s SET Quantity = DATEDIFF(day, s.Sold, GETDATE()), Amount = x.v FROM Sale s JOIN (VALUES ('10', '1.5')) x(k, v) ON x.k = s.Id SELECT Quantity, Amount FROM Sale WHERE Id = 10 --> 44 | 1.50
MERGE etl.Stage t USING (VALUES ('1', 'a'), ('6', 'b')) s(k, v) ON t.Id = s.k WHEN MATCHED THEN UPDATE SET Name = (SELECT MAX(Name) FROM Customer WHERE Id > t.Id) WHEN NOT MATCHED THEN INSERT VALUES (k, v) WHEN NOT MATCHED BY SOURCE THEN DELETE; SELECT * FROM etl.Stage ORDER BY Id --> 1 | Dora / 6 | b
SELECT NULLIF(MAX(Name), 'dora'), GREATEST(MAX(Id), COUNT(*) + 1), DATEADD(day, MAX(Id), '2024-01-01'), FORMAT(SUM(Id) * 1.0 / COUNT(*), '0.0') FROM Customer --> NULL | 5 | 2024-01-05 00:00:00 | 2.5
SELECT FORMAT(LAG(Sold) OVER (ORDER BY Id), 'MMdd'), SUM(Amount) OVER (ORDER BY Id) / NULLIF(SUM(Amount) OVER (), 0) FROM Sale WHERE Id < 12 ORDER BY Id --> NULL | 0.341463 / 0131 | 1.000000
DECLARE @d date = '2024-02-01', @n int = 1 SELECT TOP (@n) Id, @n + Id FROM Sale WHERE Sold >= @d AND (@n IS NULL OR CustomerId = @n) GROUP BY Id, @n + Id ORDER BY Id --> 11 | 12
SELECT JSON_ARRAY(1, NULL, 'a', JSON_OBJECT('k': NULL)), JSON_OBJECT(), PARSE('1,234' AS int), TRY_PARSE('5 Jan 2024' AS date) --> [1,"a",{"k":null}] | {} | 1234 | 2024-01-05
EXEC sp_rename 'dbo.Customer', 'Buyer' DELETE Buyer --> error 547
SELECT ROW_NUMBER() OVER (ORDER BY CAST(Name AS int)) FROM Customer --> error 245
SELECT RANK() OVER (ORDER BY CAST(v AS date)), RANK() OVER (ORDER BY LEFT(v, LEN(v) - 1)) FROM (VALUES ('1/2/2024'), ('2023-12-31')) t(v) ORDER BY 1 --> 1 | 2 / 2 | 1
SELECT RANK() OVER (ORDER BY LEFT(Name, Id - 2)) FROM Customer --> error 537
