package ferrymq

// From source, the package links the installed library. The module that `make dist` builds has
// another file in this one's place, which links the library that it bundles.

// #cgo pkg-config: ferrymq
import "C"
