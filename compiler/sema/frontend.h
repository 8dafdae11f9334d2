#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/kernel.h"
#include "compiler/support/diagnostics.h"
#include "runtime/descriptor/descriptor.h"

namespace ndk::syntax {
struct File;
}

namespace ndk::sema {

/// What must be fixed before a kernel can be lowered.
struct Instance {
  std::vector<DType> generics;        ///< In the signature's order.
  std::vector<std::int64_t> statics;  ///< In the order of `KernelInfo::statics`.
  int leadingRank = 0;
  std::vector<ir::Marking> markings;  ///< Empty, or one for each of the signature's axes.

  auto operator<=>(const Instance&) const = default;
};

struct KernelInfo {
  struct Static {
    std::string name;
    rt::SizeNode leaf;  ///< The `Dummy` or `Scalar` that gives its value.
  };

  rt::Signature signature;
  std::vector<Static> statics;
  SourceRange range;
};

/// A parsed file whose signatures are valid.
struct CheckedFile {
  std::shared_ptr<const SourceFile> source;
  std::shared_ptr<const syntax::File> tree;
  std::vector<KernelInfo> kernels;  ///< Not the imported ones.

  /// A kernel, a func or a constant.
  struct Item {
    SourceRange range;
    std::optional<std::size_t> constant;  ///< Its place among the file's constants.
  };
  std::unordered_map<std::string_view, Item> items;
};

/// Parses `source`, and reports every error that does not depend on an `Instance`, those in bodies
/// included. Gives nothing if there was one.
std::optional<CheckedFile> check(std::shared_ptr<const SourceFile> source,
                                 Diagnostics& diagnostics);

/// What the analysis of races wants beside a lowered kernel.
struct Companions {
  std::vector<ir::Kernel> callees;  ///< Each kernel that it calls, lowered by itself.
  /// The targets of its plain updates to arrays that it also accumulates into, by that operator.
  SourceOffsets plainUpdates;
};

/// Types and lowers one kernel, with its funcs inlined. Gives nothing if there was an error.
/// The result is not yet normalised, and no expression in it is deeper than a few hundred nodes.
std::optional<ir::Kernel> lower(const CheckedFile& checked, std::size_t kernel,
                                const Instance& instance, Diagnostics& diagnostics,
                                Companions* companions = nullptr);
/// Likewise, but makes accumulations of `updates`, which are some of `Companions::plainUpdates`.
std::optional<ir::Kernel> lowerAccumulating(const CheckedFile& checked, std::size_t kernel,
                                            const Instance& instance, const SourceOffsets& updates);

std::string printTree(const CheckedFile& checked);

}  // namespace ndk::sema
