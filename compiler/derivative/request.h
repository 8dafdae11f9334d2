#pragma once

#include <cstdint>
#include <vector>

#include "runtime/descriptor/descriptor.h"

/// Forward and reverse derivatives of kernels. Each is a kernel of its own, which takes the
/// original's inputs and then the *seeds*, and changes none of them.
namespace ndk::derivative {

enum class Mode : std::uint8_t {
  Forward,  ///< The seeds are tangents of inputs, and the results are those of outputs.
  Reverse,  ///< The seeds are cotangents of outputs, and the results are gradients of inputs.
  /// No derivative, but what `vmap` needs: the same parameters, of which the chosen inputs and all
  /// that are written get one more dim, after any leading ones.
  Batch,
};

/// Both lists hold numbers of the original's parameters. An in-place one may be in both.
struct Request {
  Mode mode = Mode::Reverse;
  std::vector<int> inputs;
  std::vector<int> outputs;

  const std::vector<int>& seeds() const { return mode == Mode::Forward ? inputs : outputs; }
  const std::vector<int>& results() const { return mode == Mode::Forward ? outputs : inputs; }
  auto operator<=>(const Request&) const = default;
};

int inputCountOf(const rt::Signature& signature);

/// The gradient of a broadcast input has the shape that the input was broadcast to. Each other `:`
/// gets a dummy, after those of `original`. Throws `ArgumentError` if there are too many
/// parameters.
rt::Signature signatureOf(const rt::Signature& original, const Request& request);

}  // namespace ndk::derivative
