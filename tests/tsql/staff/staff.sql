create schema etl
GO
create table dbo.Emp(Id int identity primary key, Name nvarchar(30) not null, Dept varchar(10), Code char(5), Pay decimal(10,2), Bonus money, Age tinyint, Hired datetime, Boss int)
insert dbo.Emp values ('Ann','Sales','a1',100.00,10.5,30,'2020-01-31T23:59:59.997',null),('bob','SALES ','A1',200.50,null,41,'2021-12-31T08:00:00',1),('Cy','it','b2',null,3.3333,25,'2024-02-29T12:30:00',1),('Dee',null,null,50.25,0,null,null,3)
create table dbo.Dept(Dept varchar(10) primary key, Title varchar(20))
insert dbo.Dept values ('sales','Selling'),('IT  ','Computers'),('hr','People')
create table etl.Control(Id int primary key, SchemaName sysname, TableName sysname, Mark datetime2(3), Enabled bit default 1, Config nvarchar(max))
insert etl.Control values (1,'dbo','Emp','2021-01-01',1,'{"cols":["Id","Name"],"sink":{"path":"raw"}}'),(2,'dbo','Dept',null,0,null)
create table etl.Log(Id bigint identity(100,10), Step varchar(20), Status varchar(10) default 'Started', Rows int, Message nvarchar(4000), At datetime2 default sysutcdatetime())
