CREATE SCHEMA etl
GO
CREATE TABLE dbo.Customer (
    Id int NOT NULL CONSTRAINT PK_Customer PRIMARY KEY,
    Name varchar(20) NOT NULL,
    City nvarchar(20),
    Active bit NOT NULL DEFAULT 1,
    Boss int
)
CREATE TABLE dbo.Sale (
    Id int PRIMARY KEY,
    CustomerId int REFERENCES dbo.Customer (Id),
    Amount decimal(10, 2) CHECK (Amount >= 0),
    Quantity int,
    Sold datetime2(0)
)
CREATE TABLE etl.Stage (Id int, Name varchar(20))
INSERT dbo.Customer VALUES (1, 'Alice', 'Oslo', 1, NULL), (2, 'bob', 'oslo ', 0, 1), (3, 'Carl', NULL, 1, 1), (4, 'Dora', 'Rome', 1, 2)
INSERT dbo.Sale VALUES
    (10, 1, 10.50, 7, '2024-01-31 10:30'), (11, 1, 20.25, 2, '2024-02-15 23:59'),
    (12, 2, 5.00, 2, '2024-02-20'), (13, 4, NULL, 4, '2024-03-01')
INSERT etl.Stage VALUES (1, 'Alicia'), (5, 'Eve')
GO
CREATE VIEW dbo.ActiveCustomer AS SELECT Id, Name FROM dbo.Customer WHERE Active = 1
GO
CREATE TYPE dbo.IdList AS TABLE (Id int PRIMARY KEY)
GO
CREATE TYPE dbo.Code FROM varchar(3)
GO
CREATE SYNONYM dbo.Client FOR dbo.Customer
GO
CREATE FUNCTION dbo.Band (@amount decimal(10, 2), @limit int = 10) RETURNS varchar(4) AS
BEGIN
    DECLARE @band varchar(10) = 'low'
    IF @amount IS NULL RETURN 'none'
    IF @amount > @limit SET @band = 'higher'
    RETURN @band
END
GO
CREATE FUNCTION dbo.Total (@customer int) RETURNS decimal(10, 2) AS
BEGIN
    DECLARE @total decimal(10, 2)
    SELECT @total = SUM(Amount) FROM dbo.Sale WHERE CustomerId = @customer
    RETURN ISNULL(@total, 0)
END
GO
CREATE FUNCTION dbo.Factorial (@n int) RETURNS bigint AS
BEGIN
    IF @n <= 1 RETURN 1
    RETURN @n * dbo.Factorial(@n - 1)
END
GO
CREATE FUNCTION dbo.SalesOf (@customer int) RETURNS TABLE AS
RETURN (SELECT Id, Amount FROM dbo.Sale WHERE CustomerId = @customer)
GO
CREATE FUNCTION dbo.Split (@text varchar(max)) RETURNS @parts TABLE (Place int IDENTITY, Part varchar(20)) AS
BEGIN
    WHILE LEN(@text) > 0
    BEGIN
        INSERT @parts (Part) VALUES (LEFT(@text, CHARINDEX(',', @text + ',') - 1))
        SET @text = STUFF(@text, 1, CHARINDEX(',', @text + ','), '')
    END
    RETURN
END
GO
CREATE PROCEDURE dbo.CountSales @customer int = NULL, @count int = NULL OUTPUT AS
    SET NOCOUNT ON
    SELECT @count = COUNT(*) FROM dbo.Sale WHERE @customer IS NULL OR CustomerId = @customer
    RETURN 7
GO
CREATE PROCEDURE dbo.NamesOf @ids dbo.IdList READONLY AS
    SELECT c.Name FROM dbo.Customer c JOIN @ids i ON i.Id = c.Id ORDER BY c.Id
GO
CREATE PROCEDURE dbo.Echo @text varchar(3) AS SELECT @text AS Echo
GO
CREATE PROCEDURE etl.ReadMissing AS SELECT * FROM dbo.Missing
GO
CREATE PROCEDURE etl.CountStage AS SELECT COUNT(*), OBJECT_NAME(@@PROCID) FROM Stage
GO
CREATE PROCEDURE etl.Fail AS
    DECLARE @zero int = 0
    SELECT 1 / @zero
GO
CREATE PROCEDURE etl.Forever AS EXEC etl.Forever
GO
