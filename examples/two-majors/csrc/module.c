#include <Python.h>

#include "histogram.h"

static PyObject *histogram(PyObject *module, PyObject *data) {
    unsigned long long counts[HISTOGRAM_BINS];
    Py_buffer view;
    if (PyObject_GetBuffer(data, &view, PyBUF_SIMPLE))
        return NULL;
    const char *failure = histogram_run(view.buf, view.len, counts);
    PyBuffer_Release(&view);
    if (failure)
        return PyErr_Format(PyExc_RuntimeError, "%s", failure);
    return PyBytes_FromStringAndSize((const char *)counts, sizeof counts);
}

static int add_constants(PyObject *module) {
    if (PyModule_AddIntConstant(module, "CUDA_MAJOR", histogram_cuda_major()))
        return -1;
    return PyModule_AddIntConstant(module, "DEVICE_COUNT", histogram_device_count());
}

static PyMethodDef methods[] = {
    {"histogram", histogram, METH_O, "256 counts of 64 bits, as bytes."},
    {NULL},
};

static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, add_constants},
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", NULL, 0, methods, slots};

PyMODINIT_FUNC PyInit__native(void) {
    return PyModuleDef_Init(&definition);
}
