#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "saxpy.h"

static PyObject *device_count(PyObject *module, PyObject *unused) {
    return PyLong_FromLong(saxpy_device_count());
}

static PyObject *saxpy_in_place(PyObject *module, PyObject *args) {
    float a;
    Py_buffer x, y;
    if (!PyArg_ParseTuple(args, "fy*w*", &a, &x, &y))
        return NULL;

    if (x.len != y.len) {
        PyErr_SetString(PyExc_ValueError, "x and y differ in length");
    } else {
        const char *failure = saxpy_run(a, (float *)x.buf, (float *)y.buf, x.len / sizeof(float));
        if (failure)
            PyErr_SetString(PyExc_RuntimeError, failure);
    }
    PyBuffer_Release(&x);
    PyBuffer_Release(&y);
    if (PyErr_Occurred())
        return NULL;
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"device_count", device_count, METH_NOARGS, "The number of usable GPUs."},
    {"saxpy_in_place", saxpy_in_place, METH_VARARGS, "y = a * x + y, for float32 buffers."},
    {NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "saxpy._core", NULL, 0, methods};

PyMODINIT_FUNC PyInit__core(void) {
    return PyModuleDef_Init(&definition);
}
