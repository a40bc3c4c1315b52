#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "scale.h"

static PyObject *core_device(PyObject *module, PyObject *unused) {
    return PyUnicode_FromString(scale_device());
}

static PyObject *core_scale(PyObject *module, PyObject *args) {
    Py_buffer values;
    double factor;
    if (!PyArg_ParseTuple(args, "w*d", &values, &factor))
        return NULL;
    const char *failure = scale(values.buf, (size_t)values.len / sizeof(double), factor);
    PyBuffer_Release(&values);
    if (failure)
        return PyErr_Format(PyExc_RuntimeError, "%s", failure);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"device", core_device, METH_NOARGS, "Where the work is done: 'cpu' or 'cuda'."},
    {"scale", core_scale, METH_VARARGS, "Multiply a buffer of doubles in place."},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_core", .m_methods = methods};

PyMODINIT_FUNC PyInit__core(void) {
    return PyModuleDef_Init(&definition);
}
