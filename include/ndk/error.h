#pragma once

#include <stdexcept>

namespace ndk {

/// The base of every error that ndkernel reports.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The source is wrong. The message holds every diagnostic.
class CompileError : public Error {
 public:
  using Error::Error;
};

/// The arguments do not fit the signature. Nothing has been written.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

/// An index was out of range, or an `assert` failed.
class BoundsError : public Error {
 public:
  using Error::Error;
};

/// There is no such GPU, memory ran out, or the driver refused a request.
class DeviceError : public Error {
 public:
  using Error::Error;
};

}  // namespace ndk
