#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "compiler/driver/module.h"
#include "runtime/exec/kernel.h"
#include "tools/python/extension/support.h"

namespace ndk::python {

/// What a keyword of a call stands for.
struct Keyword {
  enum class Kind : std::uint8_t { Parameter, Dummy, Generic, Out, Shape, Device, Stream, Check };
  Kind kind;
  int index = 0;
};

/// The values that `Kernel.options` gave.
using Defaults = std::vector<std::pair<Keyword, nb::object>>;

/// One kernel of a source, with the code compiled for it so far and the names that it answers to.
class Compiled {
 public:
  Compiled(driver::Module module, std::size_t index);

  const rt::Signature& signature() const { return kernel_->signature(); }
  const rt::Kernel& kernel() const { return *kernel_; }
  std::shared_ptr<const rt::Kernel> sharedKernel() const { return kernel_; }
  const driver::Module& module() const { return module_; }
  std::size_t index() const { return index_; }
  /// How many parameters can be given by position.
  std::size_t inputCount() const { return inputCount_; }

  /// The kernel's own names hide the common ones. Throws `ArgumentError` for an unknown name.
  Keyword callKeyword(nb::handle name) const;
  /// The common names hide the kernel's, and parameters are unknown.
  Keyword optionKeyword(nb::handle name) const;

 private:
  struct Entry {
    nb::object name;  ///< Interned, so that the names in a call's code compare by address.
    Keyword keyword;
  };

  void add(std::string_view name, Keyword keyword);
  Keyword findByText(std::span<const Entry> entries, std::string_view name) const;

  driver::Module module_;
  std::size_t index_;
  std::shared_ptr<rt::Kernel> kernel_;
  std::size_t inputCount_ = 0;
  std::vector<Entry> entries_;  ///< Parameters, dummies, generics, then the common names.
};

}  // namespace ndk::python
