#include "compiler/derivative/batch.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "ndk/error.h"

namespace ndk::derivative {
namespace {

using namespace ir;

class Batcher {
 public:
  Batcher(Draft& draft, const rt::Signature& original)
      : draft_(draft),
        kernel_(draft.kernel),
        index_(draft.newIndex("batch")),
        extent_(draft.context().size(rt::SizeOp::Dummy, static_cast<int>(kernel_.dummies.size()))) {
    for (int k = 0; k < std::ssize(original.parameters); ++k) {
      const rt::Parameter& parameter = original.parameters[k];
      if (parameter.role == rt::Role::Input && std::ranges::count(draft.request.inputs, k) == 0)
        continue;
      const auto id = static_cast<ArrayId>(k);
      dims_[id] = static_cast<int>(kernel_[id].shape.size() - parameter.dims.size());
      if (parameter.isScalarInput()) scalars_.insert(draft.context().scalar(k, kernel_[id].type));
    }
  }

  void run() {
    Block start;
    ExprMap values;
    for (const auto& [id, dim] : dims_) {
      const Expr scalar = draft_.context().scalar(static_cast<int>(id), kernel_[id].type);
      if (scalars_.contains(scalar))
        values[scalar] = draft_.load(draft_.element(id, {}, SiteId::None), start);
      for (int later = dim; later < std::ssize(kernel_[id].shape); ++later)
        values[extentOf(id, later)] = extentOf(id, later + 1);
    }
    Block fills = takeVaryingFills();
    const auto varies = [&](const Axis& axis) {
      return isVarying(axis.begin) || isVarying(axis.end) || isVarying(axis.step);
    };
    // A mapped integer is loaded, so the search for races cannot read a guard that uses it. For a
    // nest inside the item it is one fixed value again.
    const bool mapsInteger =
        std::ranges::any_of(scalars_, [](Expr scalar) { return !hasDerivative(scalar.type()); });
    if (!fills.empty() || std::ranges::any_of(kernel_.axes, varies) ||
        (mapsInteger && readsOutput()))
      makeNestOfAxes();
    // Checks that were made before the launch now take place in the kernel.
    for (Array& array : kernel_.arrays) array.unchecked &= !mapsInteger;
    append(start, std::move(fills));
    append(start, std::move(kernel_.body));
    kernel_.body = std::move(start);
    refuseVaryingConstants();
    substituteEverywhere(kernel_, values);
    addDim();
    kernel_.axes.insert(kernel_.axes.begin(), {index_, draft_.integer(0), extent_,
                                               draft_.integer(1), Marking::Parallel, draft_.range});
    kernel_.dummies = draft_.signature.dummies;
    kernel_.name = draft_.signature.name;
    kernel_.attributes.block.clear();
  }

 private:
  Expr extentOf(ArrayId id, int dim) const {
    return draft_.context().size(rt::SizeOp::Extent, static_cast<int>(id), dim);
  }
  bool isVarying(Expr value) const { return value && mentionsAny(value, scalars_); }

  bool readsOutput() const {
    return anyStmt(kernel_.body, [&](const Stmt& stmt) {
      return stmt.kind == StmtKind::Load && kernel_[stmt.array].isOutput;
    });
  }

  /// The initial values that an array can no longer state by itself.
  Block takeVaryingFills() {
    Block code;
    for (const ArrayId id : dims_ | std::views::keys) {
      const Array array = kernel_[id];
      if (!isVarying(array.initial) &&
          (array.copyOf == ArrayId::None || dims_.contains(array.copyOf)))
        continue;
      append(code,
             array.initial ? draft_.fill(id, array.initial) : draft_.copyArray(id, array.copyOf));
      draft_[id].initial = draft_.context().integer(0, array.type);
      draft_[id].copyOf = ArrayId::None;
    }
    return code;
  }

  void makeNestOfAxes() {
    const int nest = draft_.context().freshLabel();
    for (const bool isSerial : {false, true}) {
      for (const Axis& axis : kernel_.axes | std::views::reverse) {
        if ((axis.marking == Marking::Serial) == isSerial)
          draft_[draft_.wrapBodyIn(axis, nest)].marking = axis.marking;
      }
    }
    kernel_.axes.clear();
  }

  void refuseVaryingConstants() const {
    std::vector<Expr> fixed = kernel_.given;
    for (const Array& array : kernel_.arrays) {
      fixed.insert(fixed.end(), array.shape.begin(), array.shape.end());
      fixed.push_back(array.outside);
    }
    for (const Site& site : kernel_.sites) fixed.push_back(site.modes.value_or(Modes()).outside);
    for (const Expr value : fixed) {
      if (!isVarying(value)) continue;
      anyNode(value, [&](Expr node) {
        if (!scalars_.contains(node)) return false;
        throw ArgumentError(fmt::format(
            "`{}` cannot be mapped over, since it gives a size, a `@static` value, a `@constant`, "
            "or the length of a loop whose steps a gradient stores",
            kernel_.arrays[node.tag()].name));
      });
    }
  }

  void addDim() {
    const auto addMode = [](std::vector<Boundary>& modes, int dim) {
      if (!modes.empty()) modes.insert(modes.begin() + dim, Boundary::None);
    };
    for (const auto& [id, dim] : dims_) {
      draft_[id].shape.insert(draft_[id].shape.begin() + dim, extent_);
      addMode(draft_[id].boundary, dim);
    }
    forEachStmt(kernel_.body, [&](Stmt& stmt) {
      const auto found = dims_.find(stmt.array);
      if (found == dims_.end()) return;
      stmt.indices.insert(stmt.indices.begin() + found->second, index_);
      if (std::optional<Modes>& modes = draft_[stmt.site].modes)
        addMode(modes->boundary, found->second);
    });
  }

  Draft& draft_;
  Kernel& kernel_;
  Expr index_;
  Expr extent_;
  std::map<ArrayId, int> dims_;  ///< Where each array gets the new one.
  ExprSet scalars_;
};

}  // namespace

void addBatchAxis(Draft& draft, const rt::Signature& original) { Batcher(draft, original).run(); }

}  // namespace ndk::derivative
