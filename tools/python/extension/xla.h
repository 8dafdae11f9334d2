#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/exec/kernel.h"
#include "tools/python/extension/support.h"

/// Calls that XLA makes from its own threads, on its own buffers and stream.
namespace ndk::python {

/// All of a call but the addresses of its arrays, which are row-major.
struct PreparedCall {
  struct Array {
    DType type = DType::Float32;
    std::vector<std::int64_t> shape;
  };

  std::shared_ptr<const rt::Kernel> kernel;
  std::vector<std::optional<rt::Number>> numbers;  ///< For each input; unset for an array.
  std::vector<Array> arrays;                       ///< For each parameter.
  std::vector<std::optional<std::int64_t>> dummies;
  std::vector<std::optional<DType>> generics;
  std::optional<std::vector<std::int64_t>> shape;
  std::optional<rt::Target> target;
  bool isDeferred = false;
};

/// A custom call whose one attribute is `name` will make `call`. It takes the inputs that are
/// arrays, and gives the results; an in-place argument must be its result's buffer.
void offerToXla(std::string name, PreparedCall call);

/// Adds `xla_handlers`, the capsules for the host and for CUDA.
void defineXlaHandlers(nb::module_& module);

}  // namespace ndk::python
