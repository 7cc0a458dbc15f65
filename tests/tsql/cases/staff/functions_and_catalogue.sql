select json_modify('{ "a": 1, "b": {"a": [1, "]"]} }','$.a','x"y'), json_modify('{"a":1}','$.b',2.50), json_modify('{}','$."x y"',cast(1 as bit)), json_modify('{"a":1}','$.b.c',1) --> { "a": "x\"y", "b": {"a": [1, "]"]} } | {"a":1,"b":2.50} | {"x y":true} | {"a":1}
select json_modify('{"a":1,"b":2}','$.a',null), json_modify('{"a":1,"b":2}','$.b',null), json_modify('{"a":{"b":1}}','$.a.b',null), json_modify('[1,2]','$[1]',null), json_modify(null,'$.a',1) --> {"b":2} | {"a":1} | {"a":{}} | [1,null] | NULL
select json_modify('{"a":[1]}','append $.a',json_query('{"z":1}')), json_modify('{}','append $.a','x'), json_modify('[]','append $',1), json_modify('{"a":1}','append $.a',2) --> {"a":[1,{"z":1}]} | {"a":["x"]} | [1] | {"a":1}
select json_modify(json_modify('{}','$.id',Id),'$.dept',Dept) from Emp where Id>2 order by Id --> {"id":3,"dept":"it"} / {"id":4}
select json_modify('{"a":','$.a',1) --> error 13609
select json_modify('{}','$.a',getdate()) --> error 8116
create function dbo.Split(@s varchar(99)) returns @t table(n int identity, p varchar(9)) as begin while len(@s)>0 begin insert @t(p) values (left(@s,2)); set @s=stuff(@s,1,2,'') end return end
GO
select e.Id, s.n, s.p from Emp e outer apply dbo.Split(e.Dept) s where e.Id<>2 order by 1,2 --> 1 | 1 | Sa / 1 | 2 | le / 1 | 3 | s / 3 | 1 | it / 4 | NULL | NULL
create function dbo.Rev(@s varchar(9), @n int) returns varchar(30) as begin while @n>0 begin set @s=isnull(@s,'?')+'.'; set @n-=1 end return @s end
GO
update Emp set Name=dbo.Rev(Name,Id) where Id<3; select dbo.Rev(e.Name,len(d.Dept)-1) from Dept d left join Emp e on e.Dept=d.Dept where d.Dept<>'sales' union all select Name from Emp where Id=2 order by 1 --> ?. / bob.. / Cy.
create function dbo.Days(@d date,@n int) returns date as begin while @n>0 begin set @d=dateadd(d,1,@d); if datepart(dw,@d) not in (1,7) set @n-=1 end return @d end
GO
select convert(char(10),dbo.Days(Hired,2),23) from Emp where Id=3 --> 2024-03-04
declare @g uniqueidentifier, @old int=-1, @new int; create table #t(g uniqueidentifier, n int); insert #t values (null,1); update #t set @g=g=newid(), @old=n, @new=n+=5; select iif(g=@g,1,0), @old, @new, n from #t --> 1 | 1 | 6 | 6
declare @id int=7; update Emp set Age=1, @id=Id where 1=0; select @id, @@rowcount --> 7 | 0
select * into Arch from Dept; alter table Dept switch to Arch --> error 4905
select i.index_id, i.type_desc from sys.indexes i where i.object_id=object_id('etl.Log') --> 0 | HEAP
create table N(a int primary key nonclustered, b int); create clustered index cx on N(b); select index_id, type_desc, is_primary_key from sys.indexes where object_id=object_id('N') order by 1 --> 1 | CLUSTERED | 0 / 2 | NONCLUSTERED | 1
create type Short from varchar(3)
GO
create table N(a Short); select type_name(user_type_id), type_name(system_type_id) from sys.columns where object_id=object_id('N') --> Short | varchar
select c.name from sys.default_constraints d join sys.columns c on c.object_id=d.parent_object_id and c.column_id=d.parent_column_id where d.parent_object_id=object_id('etl.Log') order by 1 --> At / Status
