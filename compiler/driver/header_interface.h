#pragma once

#include <optional>
#include <vector>

#include "runtime/descriptor/descriptor.h"

/// What a generated function must ask its caller for.
namespace ndk::driver {

/// The type that every variant guards a generic to, if there is one.
std::optional<DType> fixedType(const rt::Descriptor& descriptor, int generic);

/// What a function takes besides the inputs.
struct CallForm {
  bool passesOutputs = false;
  bool takesShape = false;   ///< No array that is passed says what `...` stands for.
  std::vector<int> dummies;  ///< Those that no array that is passed binds.

  bool passes(const rt::Parameter& parameter) const {
    return parameter.role == rt::Role::Output ? passesOutputs : parameter.role != rt::Role::Scratch;
  }
};

CallForm callForm(const rt::Signature& signature, bool passesOutputs);

}  // namespace ndk::driver
