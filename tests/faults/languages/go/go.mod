module puppet

go 1.25

require ferrymq.invalid/ferrymq v0.0.0

replace ferrymq.invalid/ferrymq => ../../../../bindings/go
