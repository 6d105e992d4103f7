// The entry point, compiled once per instruction set with PINFAST_MODULE as its name. The bindings
// are compiled only once, under the name "core"; Python renames a module after its file.
#include <Python.h>

#define PINFAST_JOIN(prefix, name) prefix##name
#define PINFAST_ENTRY(name) PINFAST_JOIN(PyInit_, name)

extern "C" PyObject* PyInit_core();

PyMODINIT_FUNC PINFAST_ENTRY(PINFAST_MODULE)() { return PyInit_core(); }
