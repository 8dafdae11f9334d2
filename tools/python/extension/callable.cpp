#include "tools/python/extension/callable.h"

#include <structmember.h>

#include "ndk/error.h"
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

/// Passes the kernel, a list of the arguments and a dict of the keywords to a helper.
nb::object handOver(const char* name, PyObject* self, PyObject* const* values, std::size_t count,
                    PyObject* names) {
  nb::list arguments;
  nb::dict keywords;
  for (std::size_t k = 0; k < count; ++k) arguments.append(nb::handle(values[k]));
  for (Py_ssize_t k = 0; names != nullptr && k < PyTuple_GET_SIZE(names); ++k)
    keywords[nb::handle(PyTuple_GET_ITEM(names, k))] = nb::handle(values[count + k]);
  return helper(name)(nb::handle(self), arguments, keywords);
}

PyObject* call(PyObject* self, PyObject* const* values, std::size_t flags, PyObject* names) {
  return guarded([&]() -> nb::object {
    const State& state = stateOf(self);
    const std::size_t count = PyVectorcall_NARGS(flags);
    try {
      nb::object results = Invocation(*state.compiled, state.defaults, values, count, names).run();
      if (results.is_valid()) return results;
    } catch (const ArgumentError&) {
      // A library that traces or transforms calls may still make this one. Nothing has been
      // written, and looking only now costs an ordinary call nothing.
      const nb::object results = handOver("offer_call", self, values, count, names);
      if (results.is_none()) throw;
      return results[0];
    }
    return handOver("record_call", self, values, count, names);
  });
}

PyObject* infer(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* names) {
  return guarded([&] {
    const State& state = stateOf(self);
    return Invocation(*state.compiled, state.defaults, values, count, names).infer();
  });
}

/// Takes the name to offer the call under, and then its arguments.
PyObject* offer(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* names) {
  return guarded([&] {
    if (count == 0) throw ArgumentError("the call has no name");
    const State& state = stateOf(self);
    offerToXla(std::string(viewOf(values[0])),
               Invocation(*state.compiled, state.defaults, values + 1, count - 1, names).prepare());
    return nb::none();
  });
}

/// Gives `type` a `__call__` for those who look it up, as a tracer of bytecode does. A call goes on
/// using the slot, and so runs no Python code.
void showCall(nb::handle type, nb::handle function) {
  auto* kernels = reinterpret_cast<PyTypeObject*>(type.ptr());
  if (PyDict_SetItemString(kernels->tp_dict, "__call__", function.ptr()) != 0)
    throw nb::python_error();
  PyType_Modified(kernels);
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
      {"_infer", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(infer)),
       METH_FASTCALL | METH_KEYWORDS},
      {"_offer_to_xla", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(offer)),
       METH_FASTCALL | METH_KEYWORDS},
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
  module.def("show_call", showCall);
}

}  // namespace ndk::python
