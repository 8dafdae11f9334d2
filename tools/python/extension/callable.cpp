#include "tools/python/extension/callable.h"

#include <structmember.h>

#include "tools/python/extension/invocation.h"

namespace ndk::python {
namespace {

struct State {
  nb::object owner;
  const Compiled* compiled;
  Defaults defaults;
};

struct Callable {
  PyObject header;
  vectorcallfunc entry;
  State* state;
};

const State& stateOf(PyObject* self) { return *reinterpret_cast<Callable*>(self)->state; }

/// Turns exceptions into Python's convention.
template <class Body>
PyObject* guarded(const Body& body) {
  try {
    return body().release().ptr();
  } catch (const std::exception&) {
    setPythonError();
    return nullptr;
  }
}

PyObject* call(PyObject* self, PyObject* const* values, std::size_t count, PyObject* names) {
  return guarded([&] {
    const State& state = stateOf(self);
    return Invocation(*state.compiled, state.defaults, values, PyVectorcall_NARGS(count), names)
        .run();
  });
}

PyObject* explain(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* names) {
  return guarded([&] {
    const State& state = stateOf(self);
    return toText(Invocation(*state.compiled, state.defaults, values, count, names).explain());
  });
}

/// Takes a `Compiled` and a dict of defaults.
PyObject* create(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
  PyObject* compiled = nullptr;
  PyObject* defaults = nullptr;
  if (PyTuple_GET_SIZE(arguments) != 2 ||
      !nb::isinstance<Compiled>(compiled = PyTuple_GET_ITEM(arguments, 0)) ||
      !PyDict_Check(defaults = PyTuple_GET_ITEM(arguments, 1))) {
    PyErr_SetString(PyExc_TypeError, "kernels are made by nd_kernel and load");
    return nullptr;
  }
  return guarded([&] {
    auto state = std::make_unique<State>();
    state->owner = nb::borrow(compiled);
    state->compiled = nb::inst_ptr<Compiled>(compiled);
    for (const auto [name, value] : nb::borrow<nb::dict>(defaults)) {
      const Keyword keyword = state->compiled->optionKeyword(name);
      Invocation::validate(*state->compiled, keyword, value);
      state->defaults.emplace_back(keyword, nb::borrow(value));
    }
    nb::object self = owned(type->tp_alloc(type, 0));
    auto* callable = reinterpret_cast<Callable*>(self.ptr());
    callable->entry = call;
    callable->state = state.release();
    return self;
  });
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  delete reinterpret_cast<Callable*>(self)->state;
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

void defineCallable(nb::module_& module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Callable, entry), READONLY}, {}};
  static PyMethodDef methods[] = {
      {"explain", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(explain)),
       METH_FASTCALL | METH_KEYWORDS,
       "explain($self, /, *args, **kwargs)\n--\n\n"
       "Tell how a call with these arguments would run, and what would make it faster.\n\n"
       "Any argument may be left out. Nothing runs, so `device=\"cuda\"` needs no GPU."},
      {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(create)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                         {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_members, members},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec{"ndkernel._core.Callable", sizeof(Callable), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL, slots};
  module.attr("Callable") = owned(PyType_FromSpec(&spec));
}

}  // namespace ndk::python
