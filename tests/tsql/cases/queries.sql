SELECT Name FROM Customer ORDER BY Name --> Alice / bob / Carl / Dora
SELECT Id FROM Sale ORDER BY Amount DESC --> 11 / 10 / 12 / 13
SELECT x = Id, 'y' = Name, City 'z' FROM Customer WHERE Id = 1 --> 1 | Alice | Oslo
SELECT -Id AS Id FROM Customer ORDER BY Id --> -4 / -3 / -2 / -1
SELECT -Id AS Id FROM Customer c ORDER BY c.Id --> -1 / -2 / -3 / -4
SELECT Id AS n FROM Customer WHERE n = 1 --> error 207
SELECT Id FROM Customer JOIN Sale ON CustomerId = 1 --> error 209
SELECT x.Id FROM Customer c --> error 4104
SELECT * FROM dbo.Missing --> error 208
SELECT Id, FROM Customer --> error 102
SELECT Id FROM Customer LIMIT 1 --> error 102
SELECT Id FROM Customer WHERE Active --> error 4145
SELECT Id FROM Customer WHERE Active = true --> error 207
SELECT dbo.Customer.Id, Customer.Name FROM dbo.Customer (NOLOCK) WHERE Id = 2 OPTION (RECOMPILE) --> 2 | bob
SELECT value, [key], time, path, rows, offset, first, date, year, text, filter, interval FROM (SELECT 1 value, 2 [key], 3 time, 4 path, 5 AS rows, 6 AS offset, 7 first, 8 date, 9 year, 10 text, 11 filter, 12 interval) t --> 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 11 | 12
SELECT /* a /* nested */ comment */ "Name" FROM Customer -- SELECT 2
WHERE Id = 1 --> Alice
SELECT City, COUNT(*) FROM Customer GROUP BY City ORDER BY City --> NULL | 1 / Oslo | 2 / Rome | 1
SELECT DISTINCT City FROM Customer ORDER BY City DESC --> Rome / Oslo / NULL
SELECT MIN(Name), MAX(Name), MAX(City) FROM Customer WHERE Id <> 4 AND Id <> 2 --> Alice | Carl | Oslo
SELECT MAX(Name) FROM Customer --> Dora
SELECT Name, COUNT(*) FROM Customer --> error 8120
SELECT Id FROM Customer WHERE COUNT(*) > 1 --> error 147
SELECT YEAR(Sold) * 100 + MONTH(Sold), SUM(Quantity) FROM Sale GROUP BY YEAR(Sold), MONTH(Sold) HAVING COUNT(*) > 1 OR MONTH(Sold) = 1 ORDER BY SUM(Quantity) --> 202402 | 4 / 202401 | 7
SELECT UPPER(LEFT(c.City, 1)), COUNT(*) FROM Customer c GROUP BY LEFT(City, 1) ORDER BY 2 DESC, 1 --> O | 2 / NULL | 1 / R | 1
SELECT CASE WHEN Amount > 10 THEN 'big' ELSE 'small' END, COUNT(*) FROM Sale GROUP BY CASE WHEN Amount > 10 THEN 'big' ELSE 'small' END ORDER BY 1 --> big | 2 / small | 2
SELECT CustomerId, (SELECT Name FROM Customer WHERE Id = s.CustomerId), COUNT(*) FROM Sale s GROUP BY CustomerId ORDER BY 1 --> 1 | Alice | 2 / 2 | bob | 1 / 4 | Dora | 1
SELECT City, GROUPING(City), COUNT(*) FROM Customer GROUP BY ROLLUP (City) ORDER BY 2, 1 --> NULL | 0 | 1 / Oslo | 0 | 2 / Rome | 0 | 1 / NULL | 1 | 4
SELECT Quantity, COUNT(*) FROM Sale GROUP BY Quantity WITH ROLLUP ORDER BY 1 --> NULL | 4 / 2 | 2 / 4 | 1 / 7 | 1
SELECT COUNT(*) FROM (SELECT CustomerId, Quantity FROM Sale GROUP BY GROUPING SETS ((CustomerId), (Quantity), ())) t --> 7
SELECT TOP (1) WITH TIES Id FROM Sale ORDER BY Quantity --> 11 / 12
SELECT TOP 30 PERCENT Id FROM Sale ORDER BY Id --> 10 / 11
DECLARE @n int = 1 SELECT TOP (@n + 1) Id FROM Sale ORDER BY Id DESC --> 13 / 12
SELECT TOP (SELECT COUNT(*) FROM etl.Stage) Id FROM Sale ORDER BY Id --> 10 / 11
DECLARE @page int = 2, @size int = 3 SELECT Id FROM Sale ORDER BY Id OFFSET (@page - 1) * @size ROWS FETCH NEXT @size ROWS ONLY --> 13
SELECT Id FROM Sale ORDER BY Id OFFSET 1 ROW FETCH FIRST 1 ROW ONLY SELECT Id FROM Sale ORDER BY Id OFFSET 3 ROWS --> 13
SELECT DISTINCT TOP 2 Quantity FROM Sale ORDER BY Quantity --> 2 / 4
SELECT c.Id, s.Id FROM Customer c LEFT JOIN Sale s ON s.CustomerId = c.Id AND s.Amount > 10 WHERE c.Id < 3 ORDER BY 1, 2 --> 1 | 10 / 1 | 11 / 2 | NULL
SELECT c.Id, s.Id FROM Customer c FULL OUTER JOIN etl.Stage s ON s.Id = c.Id WHERE c.Id IS NULL OR c.Id = 2 ORDER BY 1 --> NULL | 5 / 2 | NULL
SELECT COUNT(*) FROM Customer a, Customer b CROSS JOIN etl.Stage WHERE a.City = b.City --> 10
SELECT COUNT(*) FROM Customer c LEFT JOIN (Sale s INNER HASH JOIN etl.Stage g ON g.Id = s.CustomerId) ON s.CustomerId = c.Id --> 5
SELECT COUNT(*) FROM Customer c LEFT JOIN Sale s JOIN etl.Stage g ON g.Id = s.CustomerId ON s.CustomerId = c.Id --> 5
SELECT c.Id, l.Id FROM Customer c OUTER APPLY (SELECT TOP 1 Id FROM Sale WHERE CustomerId = c.Id ORDER BY Sold DESC) l ORDER BY 1 --> 1 | 11 / 2 | 12 / 3 | NULL / 4 | 13
SELECT v.k, v.x FROM Customer c CROSS APPLY (VALUES ('name', c.Name), ('city', c.City)) v(k, x) WHERE Id = 1 ORDER BY 1 --> city | Oslo / name | Alice
SELECT b.y FROM Customer CROSS APPLY (SELECT Id * 2 AS x) a CROSS APPLY (SELECT a.x + 1 AS y) b WHERE Id = 4 --> 9
SELECT (SELECT MAX(v) FROM (VALUES (Id), (Boss), (3)) t(v)) FROM Customer ORDER BY Id --> 3 / 3 / 3 / 4
SELECT Id FROM Customer c WHERE NOT EXISTS (SELECT * FROM Sale WHERE CustomerId = c.Id) --> 3
SELECT COUNT(*) FROM Customer WHERE Id NOT IN (SELECT Boss FROM Customer) --> 0
SELECT COUNT(*) FROM Customer WHERE Name IN ('ALICE', 'Bob ') OR Name IN (SELECT 'CARL') --> 3
SELECT Id FROM Sale WHERE Quantity >= ALL (SELECT Quantity FROM Sale) AND Id = ANY (SELECT Id FROM Sale) --> 10
SELECT COUNT(*) FROM Customer WHERE City IS DISTINCT FROM 'OSLO' --> 2
SELECT (SELECT Id FROM Sale) --> error 512
SELECT 'a' UNION SELECT 'A' UNION ALL SELECT 'b' ORDER BY 1 DESC --> b / a
SELECT Id FROM Customer EXCEPT SELECT CustomerId FROM Sale --> 3
SELECT City FROM Customer INTERSECT SELECT v FROM (VALUES ('ROME'), (NULL)) t(v) ORDER BY 1 --> NULL / Rome
SELECT 1 UNION SELECT 2 INTERSECT SELECT 3 --> 1
SELECT 1 UNION ALL SELECT 2.5 UNION ALL SELECT NULL --> 1.0 / 2.5 / NULL
SELECT TOP 1 Id FROM Customer WHERE Id = 1 UNION ALL SELECT TOP 1 Id FROM Sale WHERE Id = 10 ORDER BY Id DESC --> 10 / 1
SELECT 1, 2 UNION SELECT 1 --> error 205
SELECT * FROM (SELECT COUNT(*) FROM Sale) t --> error 8155
WITH a AS (SELECT Id FROM Customer), b (n) AS (SELECT COUNT(*) FROM a) SELECT n, (SELECT MAX(Id) FROM a) FROM b --> 4 | 4
WITH Customer AS (SELECT Id FROM dbo.Customer WHERE Id = 1) SELECT COUNT(*) FROM Customer --> 1
WITH tree AS (SELECT Id, 0 AS Depth, CAST(Name AS varchar(99)) AS Path FROM Customer WHERE Boss IS NULL UNION ALL SELECT c.Id, Depth + 1, CAST(Path + '>' + c.Name AS varchar(99)) FROM Customer c JOIN tree t ON c.Boss = t.Id) SELECT Depth, Path FROM tree WHERE Id = 4 --> 2 | Alice>bob>Dora
WITH d AS (SELECT CAST('2024-01-01' AS date) x UNION ALL SELECT DATEADD(day, 1, x) FROM d WHERE x < '2024-12-31') SELECT COUNT(*) FROM d OPTION (MAXRECURSION 0) --> 366
WITH n AS (SELECT 0 i UNION ALL SELECT i + 1 FROM n WHERE i < 100) SELECT COUNT(*) FROM n --> 101
WITH n AS (SELECT 0 i UNION ALL SELECT i + 1 FROM n WHERE i < 101) SELECT COUNT(*) FROM n --> error 530
WITH n AS (SELECT 'a' s UNION ALL SELECT s + 'a' FROM n WHERE LEN(s) < 3) SELECT * FROM n --> error 240
SELECT ROW_NUMBER() OVER (ORDER BY Quantity, Id), RANK() OVER (ORDER BY Quantity), DENSE_RANK() OVER (ORDER BY Quantity), NTILE(3) OVER (ORDER BY Quantity, Id) FROM Sale ORDER BY 1 --> 1 | 1 | 1 | 1 / 2 | 1 | 1 | 1 / 3 | 3 | 2 | 2 / 4 | 4 | 3 | 3
SELECT SUM(Quantity) OVER (ORDER BY Quantity), SUM(Quantity) OVER (ORDER BY Id ROWS UNBOUNDED PRECEDING), AVG(Quantity) OVER (ORDER BY Id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM Sale ORDER BY Id --> 15 | 7 | 7 / 4 | 9 | 4 / 4 | 11 | 2 / 8 | 15 | 3
SELECT LAG(Amount) OVER (ORDER BY Id), LEAD(Quantity, 2, 0) OVER (ORDER BY Id), FIRST_VALUE(Id) OVER (ORDER BY Amount), LAST_VALUE(Amount) IGNORE NULLS OVER w FROM Sale WINDOW w AS (ORDER BY Id) ORDER BY Id --> NULL | 2 | 13 | 10.50 / 10.50 | 4 | 13 | 20.25 / 20.25 | 0 | 13 | 5.00 / 5.00 | 0 | 13 | 5.00
SELECT COUNT(*) OVER (PARTITION BY City), MAX(Name) OVER () FROM Customer ORDER BY Id --> 2 | Dora / 2 | Dora / 1 | Dora / 1 | Dora
SELECT CustomerId, 100 * SUM(Quantity) / SUM(SUM(Quantity)) OVER (), RANK() OVER (ORDER BY SUM(Quantity) DESC), AVG(SUM(Amount)) OVER () FROM Sale GROUP BY CustomerId ORDER BY 1 --> 1 | 60 | 1 | 17.875000 / 2 | 13 | 3 | 17.875000 / 4 | 26 | 2 | 17.875000
SELECT DISTINCT PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY Quantity) OVER (), PERCENTILE_DISC(0.5) WITHIN GROUP (ORDER BY Quantity) OVER () FROM Sale --> 3.0 | 2
SELECT MAX(n) FROM (SELECT ROW_NUMBER() OVER (ORDER BY (SELECT NULL)) n FROM Sale) t --> 4
SELECT * FROM (SELECT CustomerId, MONTH(Sold) m, Quantity FROM Sale) s PIVOT (SUM(Quantity) FOR m IN ([1], [2])) p ORDER BY 1 --> 1 | 7 | 2 / 2 | NULL | 2 / 4 | NULL | NULL
SELECT [OSLO], [Paris] FROM (SELECT City, Id FROM Customer) s PIVOT (COUNT(Id) FOR City IN ([OSLO], [Paris])) AS p --> 2 | 0
SELECT Id, What, n FROM (SELECT Id, Boss, Id * 10 AS Ten FROM Customer WHERE Id < 3) c UNPIVOT (n FOR What IN (Boss, Ten)) u ORDER BY 1, 2 --> 1 | Ten | 10 / 2 | Boss | 1 / 2 | Ten | 20
SELECT COUNT(*) FROM ActiveCustomer a JOIN dbo.Client c ON c.Id = a.Id --> 3
SELECT dbo.Band(Amount, DEFAULT) FROM Sale ORDER BY Id --> high / high / low / none
SELECT Id, dbo.Total(Id) FROM Customer WHERE dbo.Total(Id) < 10 ORDER BY 1 --> 2 | 5.00 / 3 | 0.00 / 4 | 0.00
SELECT dbo.Factorial(5) --> 120
SELECT c.Id, s.Id FROM Customer c CROSS APPLY dbo.SalesOf(c.Id) s WHERE c.Id = 2 --> 2 | 12
DECLARE @t varchar(9) = 'x,y' SELECT * FROM dbo.Split(@t) ORDER BY Place --> 1 | x / 2 | y
SELECT dbo.Missing(1) --> error 4121
SELECT n = (SELECT COUNT(*) FROM Sale), (SELECT 1) one --> 4 | 1
SELECT Name INTO FROM Customer --> error 102
SELECT COUNT(DISTINCT) FROM Customer --> error 102
SELECT 1 FROM Customer c FETCH JOIN Sale s ON 1 = 1 --> error 102
SELECT * FROM Sale PIVOT (SUM() FOR Id IN ([1])) p --> error 102
