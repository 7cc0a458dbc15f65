DECLARE @j nvarchar(max) = N'{"a": 1.50, "b": {"c": [1, "x", true]}, "d": null, "e f": "1 \"q\" 2"}' SELECT JSON_VALUE(@j, '$.a'), JSON_VALUE(@j, '$.b.c[1]'), JSON_VALUE(@j, '$.b.c[2]'), JSON_VALUE(@j, '$.b'), JSON_VALUE(@j, '$.d'), JSON_VALUE(@j, '$.A'), JSON_VALUE(@j, '$."e f"') --> 1.50 | x | true | NULL | NULL | NULL | 1 "q" 2
SELECT JSON_QUERY('{"b": {"c": [1.0,  2]}}', '$.b'), JSON_QUERY('{"b":1}', '$.b'), JSON_QUERY('[1, 2]') --> {"c": [1.0,  2]} | NULL | [1, 2]
SELECT ISJSON('{}'), ISJSON('[1,]'), ISJSON('1'), ISJSON('x'), ISJSON(NULL), ISJSON('{"nan":"a,]"}'), JSON_VALUE(NULL, '$.a') --> 1 | 0 | 0 | 0 | NULL | 1 | NULL
SELECT JSON_VALUE('nonsense', '$.a') --> error 13609
SELECT JSON_VALUE('{}', 'a') --> error 13607
SELECT * FROM OPENJSON('{"s":"x","n":1e2,"b":false,"z":null,"a":[1, 2],"o":{"k":1}}') --> s | x | 1 / n | 1e2 | 2 / b | false | 3 / z | NULL | 0 / a | [1, 2] | 4 / o | {"k":1} | 5
SELECT [key], value FROM OPENJSON('{"t":["a","b"]}', '$.t') --> 0 | a / 1 | b
SELECT * FROM OPENJSON('[{"id":1,"p":{"n":"x"},"on":true,"d":"2024-01-02T03:04:05Z"},{"id":"2"}]') WITH (id int, n varchar(5) '$.p.n', p nvarchar(max) AS JSON, [on] bit, d date) --> 1 | x | {"n":"x"} | 1 | 2024-01-02 / 2 | NULL | NULL | NULL | NULL
SELECT o.id, l.v FROM OPENJSON('[{"id":1,"l":[5,6]},{"id":2,"l":[]}]') WITH (id int, l nvarchar(max) AS JSON) o OUTER APPLY OPENJSON(o.l) WITH (v int '$') l ORDER BY 1, 2 --> 1 | 5 / 1 | 6 / 2 | NULL
SELECT JSON_VALUE(value, '$.n') FROM OPENJSON('[{"n":1},{"n":2}]') --> 1 / 2
SELECT Id, City, Active FROM Customer WHERE Id IN (1, 3) ORDER BY Id DESC FOR JSON PATH --> [{"Id":3,"Active":true},{"Id":1,"City":"Oslo","Active":true}]
SELECT Id AS [s.id], Amount AS [s.sum], Sold, 'a/"b' AS t FROM Sale WHERE Id = 13 FOR JSON PATH, INCLUDE_NULL_VALUES, WITHOUT_ARRAY_WRAPPER --> {"s":{"id":13,"sum":null},"Sold":"2024-03-01T00:00:00","t":"a\/\"b"}
SELECT Name, (SELECT Amount FROM Sale s WHERE s.CustomerId = c.Id ORDER BY s.Id FOR JSON PATH) AS Sales FROM Customer c WHERE Id = 1 FOR JSON PATH, ROOT('all') --> {"all":[{"Name":"Alice","Sales":[{"Amount":10.50},{"Amount":20.25}]}]}
DECLARE @j nvarchar(max) = (SELECT Id FROM Customer WHERE Id = 9 FOR JSON AUTO) SELECT @j, STRING_ESCAPE('a"\', 'json') --> NULL | a\"\\
SELECT 1 FOR JSON PATH --> error 13605
