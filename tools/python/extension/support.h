#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

#include "ndk/device.h"
#include "runtime/support/array_ref.h"

/// The extension module. Unless a comment says otherwise, everything here needs the GIL.
namespace ndk::python {

namespace nb = nanobind;

/// Takes over a new reference, or throws the pending exception if there is none.
inline nb::object owned(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

/// A string that lives for ever, for attribute names.
nb::handle interned(const char* text);

/// Any bytes become text: a source line in a message need not be valid UTF-8.
nb::object toText(std::string_view bytes);

/// The contents of a `str`, which live as long as it does.
std::string_view viewOf(nb::handle text);

std::string typeNameOf(nb::handle object);
nb::object toTuple(rt::Shape shape);

/// Throws `ArgumentError` unless `object` is an integer of 64 bits. A `bool` is none.
std::int64_t toInteger(nb::handle object, std::string_view name);

/// A function of `ndkernel._interop`.
nb::object helper(const char* name);

/// The module, if it has been imported by someone else.
nb::object loadedModule(const char* name);

/// Reads a handle, or a stream object of any library.
Stream toStream(nb::handle object);

/// As DLPack and the CUDA array interface number streams: the legacy stream is 1, never 0.
std::uintptr_t numberOf(Stream stream);

/// Throws the `ArgumentError` "`name` reason".
[[noreturn]] void refuse(std::string_view name, const std::string& reason);

/// The type and message of an exception, without a traceback.
std::string summaryOf(const nb::python_error& error);

/// Sets Python's error from the C++ exception that is being handled.
void setPythonError() noexcept;

/// Raises `DeviceError` or another class of `ndkernel`, with `cause` as its cause.
[[noreturn]] void raiseFrom(nb::python_error& cause, const char* type, const std::string& message);

void warn(const std::string& text);

/// Takes the GIL back. A daemon thread that outlives the interpreter sleeps here for ever.
void retakeLock(PyThreadState* state) noexcept;

/// Releases the GIL for a scope.
class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { retakeLock(state_); }

 private:
  PyThreadState* state_;
};

}  // namespace ndk::python
