module ferrymq.invalid/ferrymq

go 1.25
