SELECT LEN('ab  '), LEN(''), LEN(NULL), LEN(12345), DATALENGTH('ab  '), DATALENGTH(N'ab'), DATALENGTH(1) --> 2 | 0 | NULL | 5 | 4 | 4 | 4
SELECT LEFT('abcdef', 2), RIGHT('abcdef', 2), LEFT('ab', 9), LEFT('ab', 0), RIGHT(1234, 2) --> ab | ef | ab | '' | 34
SELECT LEFT('abc', CHARINDEX('x', 'abc') - 1) --> error 537
SELECT RIGHT('abc', -1) --> error 536
SELECT SUBSTRING('abcdef', 2, 3), SUBSTRING('abcdef', 0, 3), SUBSTRING('abcdef', -5, 3), SUBSTRING('abc', 9, 1), SUBSTRING('abc', NULL, 1) --> bcd | ab | '' | '' | NULL
SELECT SUBSTRING('abc', 0, NULL), LEFT('abc', NULL) --> NULL | NULL
SELECT CHARINDEX('B', 'abcb'), CHARINDEX('b', 'abcb', 3), CHARINDEX('x', 'abc'), CHARINDEX('', 'abc'), CHARINDEX('a', NULL), CHARINDEX('a', 'abc', 0) --> 2 | 4 | 0 | 0 | NULL | 1
SELECT PATINDEX('%ter%', 'interesting data'), PATINDEX('%[0-9]%', 'ab3c'), PATINDEX('%[^a-z]%', 'ABC'), PATINDEX('a%', 'abc'), PATINDEX('%c', 'abcc') --> 3 | 3 | 0 | 1 | 4
SELECT REPLACE('abcABC', 'b', 'x'), REPLACE('a.b', '.', ''), REPLACE('abc', '', 'x'), REPLACE('abc', 'b', NULL), REPLACE('a', 'a', '\1') --> axcAxC | ab | abc | NULL | \1
SELECT STUFF('abcdef', 2, 3, 'ijklmn'), STUFF('abc', 0, 1, 'x'), STUFF('abc', 4, 1, 'x'), STUFF('abc', 2, 9, NULL), STUFF('', 1, 1, '') --> aijklmnef | NULL | NULL | a | NULL
SELECT UPPER('aé'), LOWER('AÉ'), REVERSE('abc'), REVERSE(1234) --> AÉ | aé | cba | 4321
SELECT LTRIM('  a '), RTRIM(' a  '), TRIM('  a  '), TRIM('.,' FROM '.,a.b,'), TRIM(LEADING '0' FROM '0010'), RTRIM('a,,', ',') --> 'a ' | ' a' | a | a.b | 10 | a
SELECT REPLICATE('ab', 3), REPLICATE('a', -1), 'a' + SPACE(2) + 'b', LEN(REPLICATE('a', 9000)), LEN(REPLICATE(CAST('a' AS varchar(max)), 9000)) --> ababab | NULL | a  b | 8000 | 9000
SELECT CONCAT('a', NULL, 1, 2.50), CONCAT_WS('-', 'a', NULL, 'b', ''), 'a' + NULL, CONCAT(NULL, NULL) --> a12.50 | a-b- | NULL | ''
SELECT RIGHT('000' + CAST(7 AS varchar), 3), 'it''s', N'é' + 'a', 'a' || 1 --> 007 | it's | éa | a1
SELECT QUOTENAME('a]b'), QUOTENAME('a''b', ''''), QUOTENAME('a', '"'), QUOTENAME(NULL), QUOTENAME(REPLICATE('a', 129)) --> [a]]b] | 'a''b' | "a" | NULL | NULL
SELECT PARSENAME('db.[s.x].t', 1), PARSENAME('db.[s.x].t', 2), PARSENAME('s.t', 3), PARSENAME('db..t', 2) --> t | s.x | NULL | NULL
SELECT ASCII('Ab'), CHAR(65), UNICODE(N'é'), NCHAR(8364), CHAR(128), ASCII('€'), CHAR(256), ASCII('') --> 65 | A | 233 | € | € | 128 | NULL | NULL
SELECT STR(123.45, 6, 1), STR(123.45, 2, 2), STR(5), STR(2.5, 3) --> ' 123.5' | ** | '         5' | '  3'
SELECT TRANSLATE('2*[3+4]/{7-2}', '[]{}', '()()') --> 2*(3+4)/(7-2)
SELECT TRANSLATE('a', 'ab', 'c') --> error 9828
SELECT HASHBYTES('MD5', 'abc'), CONVERT(varchar(8), HASHBYTES('SHA2_256', 'abc'), 2), CONVERT(varchar(10), HASHBYTES('SHA1', 'abc'), 1) --> 0x900150983CD24FB0D6963F7D28E17F72 | BA7816BF | 0xA9993E36
SELECT CAST(N'ab' AS varbinary(9)), CAST('é' AS varbinary), CAST(0x6162 AS varchar), CAST(258 AS binary(4)), CAST(0x0102 AS int), CAST(0xFFFFFFFF AS int) --> 0x61006200 | 0xE9 | ab | 0x00000102 | 258 | -1
SELECT ISNUMERIC('12'), ISNUMERIC('1e3'), ISNUMERIC('$'), ISNUMERIC('1a'), ISNUMERIC(''), ISNUMERIC(NULL), ISNUMERIC('1,000.5') --> 1 | 1 | 1 | 0 | 0 | 0 | 1
SELECT IIF('a' = 'A  ', 1, 0), IIF('' = ' ', 1, 0), IIF(' a' = 'a', 1, 0), IIF('é' = 'e', 1, 0), IIF('a' < 'B', 1, 0), IIF('é' < 'f', 1, 0) --> 1 | 1 | 0 | 0 | 1 | 1
SELECT v FROM (VALUES ('b'), ('_a'), ('1'), ('A'), (NULL), ('a1'), ('a_')) t(v) ORDER BY v --> NULL / _a / 1 / A / a_ / a1 / b
SELECT Name FROM Customer WHERE Name LIKE '[a-c]%' AND Name NOT LIKE '_O_' ORDER BY 1 --> Alice / Carl
SELECT IIF('50%' LIKE '%!%' ESCAPE '!', 1, 0), IIF('a_b' LIKE 'a[_]b', 1, 0), IIF('axb' LIKE 'a.b', 1, 0), IIF('a  ' LIKE 'a', 1, 0), IIF('a' LIKE 'a ', 1, 0), IIF('[x' LIKE '[[]x', 1, 0), IIF(12 LIKE '1%', 1, 0) --> 1 | 1 | 0 | 1 | 0 | 1 | 1
DECLARE @p varchar(9) = 'OR'; SELECT Name FROM Customer WHERE Name LIKE '%' + @p + '%' --> Dora
SELECT c.Name FROM Customer c JOIN etl.Stage s ON c.Name LIKE LEFT(s.Name, 3) + '%' --> Alice
SELECT COUNT(*) FROM Customer WHERE Name COLLATE Latin1_General_CS_AS = 'BOB' OR Name = 'Carl' COLLATE Latin1_General_BIN --> 1
SELECT COUNT(*) FROM Customer WHERE Name COLLATE DATABASE_DEFAULT = 'BOB' --> 1
SELECT ISNULL(CAST(NULL AS varchar(2)), 'abcd'), COALESCE(CAST(NULL AS varchar(2)), 'abcd'), NULLIF('a', 'A'), NULLIF('', 'x'), ISNULL(NULL, 'abc') --> ab | abcd | NULL | '' | abc
SELECT CAST('ab' AS char(4)) + '|', CAST('abcdef' AS varchar(3)), LEN(CAST(REPLICATE('a', 40) AS varchar)) --> ab  | | abc | 30
DECLARE @v varchar = 'abc', @w nvarchar(2) = 'abc'; SELECT @v, @w --> a | ab
SELECT 'a#0b$p0', REPLACE('#1', '#1', '#0'), FORMAT(GETDATE(), '\#0') --> a#0b$p0 | #0 | #0
SELECT LEN(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(Name,'a',''),'b',''),'c',''),'d',''),'e',''),'f',''),'g',''),'h',''),'i',''),'j',''),'k',''),'m',''),'n',''),'o',''),'p',''),'q',''),'r',''),'s',''),'t',''),'u','')) FROM Customer WHERE Id = 1 --> 1
SELECT value FROM STRING_SPLIT('a,,b', ',') --> a / '' / b
SELECT value, ordinal FROM STRING_SPLIT('x y', ' ', 1) ORDER BY ordinal DESC --> y | 2 / x | 1
SELECT COUNT(*) FROM STRING_SPLIT(NULL, ',') --> 0
SELECT c.Id, s.value FROM Customer c CROSS APPLY STRING_SPLIT(c.Name, 'o') s WHERE c.Id = 4 ORDER BY 2 --> 4 | D / 4 | ra
SELECT STRING_AGG(City, ';') WITHIN GROUP (ORDER BY Id DESC), STRING_AGG(Id, '') WITHIN GROUP (ORDER BY Id DESC) FROM Customer --> Rome;oslo ;Oslo | 4321
SELECT STUFF((SELECT ',' + Name FROM Customer ORDER BY Name DESC FOR XML PATH('')), 1, 1, '') --> Dora,Carl,bob,Alice
SELECT (SELECT 'a&b' FOR XML PATH('')), (SELECT 'a&b' FOR XML PATH(''), TYPE).value('.', 'nvarchar(max)'), (SELECT 'x' WHERE 1 = 0 FOR XML PATH('')) --> a&amp;b | a&b | NULL
SELECT c.Id, (SELECT CAST(s.Id AS varchar) + ';' FROM Sale s WHERE s.CustomerId = c.Id ORDER BY s.Id DESC FOR XML PATH('')) FROM Customer c WHERE Id < 4 ORDER BY 1 --> 1 | 11;10; / 2 | 12; / 3 | NULL
