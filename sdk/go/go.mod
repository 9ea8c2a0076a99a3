module neo

go 1.21
