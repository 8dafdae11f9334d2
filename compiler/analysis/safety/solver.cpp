#include "compiler/analysis/safety/solver.h"

#include <isl/aff.h>
#include <isl/ast.h>
#include <isl/ast_build.h>
#include <isl/ctx.h>
#include <isl/id.h>
#include <isl/options.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>

#include <algorithm>
#include <new>

#include "compiler/analysis/safety/watchdog.h"

namespace ndk::safety {
namespace {

using ir::Expr;
using ir::Op;

// The budget counts work rather than time, so that a kernel compiles alike on every machine.
// Nothing bounds the time of one operation on long numbers, so a `Watchdog` is the last resort.
constexpr unsigned long kOperationsPerQuestion = 300'000;
constexpr int kQuestionsPerKernel = 20'000;
constexpr int kQuestionsPerFailure = 1'000;

// Every unknown is a parameter of isl's, which then aligns them by name: a letter and a number.
constexpr char kInvariant = 's';
constexpr char kOfItem = 'v';
constexpr char kOfOtherItem = 'w';
constexpr char kAuxiliary = 'a';

isl_val* valueOf(isl_ctx* context, Wide value) {
  const Wide size = magnitude(value);
  if (size <= maxOf(DType::Int64)) return isl_val_int_from_si(context, static_cast<long>(value));
  const std::array chunks{static_cast<std::uint64_t>(size), static_cast<std::uint64_t>(size >> 64)};
  isl_val* result = isl_val_int_from_chunks(context, 2, sizeof(chunks[0]), chunks.data());
  return value < 0 ? isl_val_neg(result) : result;
}

/// Calls `rename` with the position and the other item's name of each unknown of an item.
template <class Rename>
void forEachOfItem(isl_space* space, Rename rename) {
  for (int i = 0; i < isl_space_dim(space, isl_dim_param); ++i) {
    std::string name = isl_space_get_dim_name(space, isl_dim_param, i);
    if (name[0] != kOfItem) continue;
    name[0] = kOfOtherItem;
    rename(i, isl_id_alloc(isl_space_get_ctx(space), name.c_str(), nullptr));
  }
  isl_space_free(space);
}

std::optional<Op> opOf(isl_ast_expr_op_type type) {
  switch (type) {
    case isl_ast_expr_op_and:
    case isl_ast_expr_op_and_then: return Op::And;
    case isl_ast_expr_op_or:
    case isl_ast_expr_op_or_else: return Op::Or;
    case isl_ast_expr_op_max: return Op::Max;
    case isl_ast_expr_op_min: return Op::Min;
    case isl_ast_expr_op_add: return Op::Add;
    case isl_ast_expr_op_sub: return Op::Sub;
    case isl_ast_expr_op_mul: return Op::Mul;
    case isl_ast_expr_op_div:
    case isl_ast_expr_op_fdiv_q:
    case isl_ast_expr_op_pdiv_q: return Op::FloorDiv;
    case isl_ast_expr_op_pdiv_r:
    case isl_ast_expr_op_zdiv_r: return Op::Mod;
    case isl_ast_expr_op_eq: return Op::Eq;
    case isl_ast_expr_op_le:
    case isl_ast_expr_op_ge: return Op::Le;
    case isl_ast_expr_op_lt:
    case isl_ast_expr_op_gt: return Op::Lt;
    default: return std::nullopt;
  }
}

Expr asCondition(Expr expr) { return expr ? ir::convert(expr, DType::Bool) : expr; }

}  // namespace

/// Turns isl's expression trees into size expressions.
class AstReader {
 public:
  explicit AstReader(Solver& solver) : solver_(solver), host_(solver.host_) {}

  /// Takes ownership of `node`.
  Expr read(isl_ast_expr* node) {
    const std::unique_ptr<isl_ast_expr, decltype(&isl_ast_expr_free)> owner(node,
                                                                            isl_ast_expr_free);
    switch (isl_ast_expr_get_type(node)) {
      case isl_ast_expr_int: return readNumber(isl_ast_expr_get_val(node));
      case isl_ast_expr_id: return readUnknown(isl_ast_expr_get_id(node));
      case isl_ast_expr_op: return readOperation(node);
      default: return {};
    }
  }

 private:
  Expr readNumber(isl_val* value) {
    std::array<std::uint64_t, 2> chunks{};
    const int count = isl_val_n_abs_num_chunks(value, sizeof(chunks[0]));
    Expr result;
    if (count >= 0 && count <= 2 &&
        isl_val_get_abs_num_chunks(value, sizeof(chunks[0]), chunks.data()) == isl_stat_ok &&
        chunks[1] < 1024) {
      const Wide size = (Wide{chunks[1]} << 64) | chunks[0];
      result = host_.constant(isl_val_is_neg(value) == isl_bool_true ? -size : size);
    }
    isl_val_free(value);
    return result;
  }

  Expr readUnknown(isl_id* id) {
    if (id == nullptr) return {};
    const std::string name = isl_id_get_name(id);
    isl_id_free(id);
    if (name[0] != kInvariant) return {};
    Polynomial product = 1;
    for (const Expr atom : solver_.monomialNamed(name).atoms()) {
      product = product * Polynomial(atom);
    }
    return host_.exact(product);
  }

  Expr readOperation(isl_ast_expr* node) {
    std::vector<Expr> operands;
    for (int i = 0; i < isl_ast_expr_op_get_n_arg(node); ++i) {
      operands.push_back(read(isl_ast_expr_op_get_arg(node, i)));
      if (!operands.back()) return {};
    }
    const isl_ast_expr_op_type type = isl_ast_expr_op_get_type(node);
    if (type == isl_ast_expr_op_minus) return host_.apply(Op::Sub, host_.constant(0), operands[0]);
    if (type == isl_ast_expr_op_select || type == isl_ast_expr_op_cond) {
      return ir::select(asCondition(operands[0]), operands[1], operands[2]);
    }
    const auto op = opOf(type);
    if (!op) return {};
    if (type == isl_ast_expr_op_ge || type == isl_ast_expr_op_gt) std::ranges::reverse(operands);
    if (op == Op::And || op == Op::Or) {
      std::ranges::transform(operands, operands.begin(), asCondition);
    }
    Expr result = operands[0];
    for (const Expr next : std::span(operands).subspan(1)) result = host_.apply(*op, result, next);
    return result;
  }

  Solver& solver_;
  Host& host_;
};

isl_set* retain(isl_set* set) { return isl_set_copy(set); }
isl_pw_aff* retain(isl_pw_aff* affine) { return isl_pw_aff_copy(affine); }
void release(isl_set* set) { isl_set_free(set); }
void release(isl_pw_aff* affine) { isl_pw_aff_free(affine); }

Set operator&(Set a, Set b) { return Set(isl_set_intersect(a.take(), b.take())); }
Set operator|(Set a, Set b) { return Set(isl_set_union(a.take(), b.take())); }
Set operator-(Set a, Set b) { return Set(isl_set_subtract(a.take(), b.take())); }
Set coalesced(Set set) { return Set(isl_set_coalesce(set.take())); }
Affine operator+(Affine a, Affine b) { return Affine(isl_pw_aff_add(a.take(), b.take())); }
Affine operator-(Affine a, Affine b) { return Affine(isl_pw_aff_sub(a.take(), b.take())); }
Set isEqual(Affine a, Affine b) { return Set(isl_pw_aff_eq_set(a.take(), b.take())); }
Set isLess(Affine a, Affine b) { return Set(isl_pw_aff_lt_set(a.take(), b.take())); }
Set isAtMost(Affine a, Affine b) { return Set(isl_pw_aff_le_set(a.take(), b.take())); }

Affine operator*(Affine a, Wide factor) {
  if (!a || factor == 1) return a;
  isl_val* value = valueOf(isl_pw_aff_get_ctx(a.get()), factor);
  return Affine(isl_pw_aff_scale_val(a.take(), value));
}

Affine extremum(Op op, Affine a, Affine b) {
  return Affine((op == Op::Min ? isl_pw_aff_min : isl_pw_aff_max)(a.take(), b.take()));
}

Affine divided(Op op, Affine a, Wide divisor) {
  if (!a) return a;
  isl_ctx* context = isl_pw_aff_get_ctx(a.get());
  const auto floorOf = [&](Affine dividend) {
    isl_val* value = valueOf(context, divisor);
    return Affine(isl_pw_aff_floor(isl_pw_aff_scale_down_val(dividend.take(), value)));
  };
  Affine quotient = floorOf(a);
  if (op == Op::Div || op == Op::Rem) {
    quotient = chosen(Set(isl_pw_aff_nonneg_set(retain(a.get()))), quotient, floorOf(a * -1) * -1);
  }
  return op == Op::Div || op == Op::FloorDiv ? quotient : a - quotient * divisor;
}

Affine chosen(Set condition, Affine then, Affine otherwise) {
  isl_pw_aff* inside = isl_pw_aff_intersect_domain(then.take(), retain(condition.get()));
  isl_pw_aff* outside = isl_pw_aff_subtract_domain(otherwise.take(), condition.take());
  return Affine(isl_pw_aff_union_add(inside, outside));
}

Solver::Solver(Host& host) : host_(host), questionsLeft_(kQuestionsPerKernel) {}

Solver::~Solver() {
  watchdog_.reset();
  isl_ctx_free(context_);
}

isl_ctx* Solver::context() {
  if (context_ == nullptr) {
    context_ = isl_ctx_alloc();
    if (context_ == nullptr) throw std::bad_alloc();
    isl_options_set_on_error(context_, ISL_ON_ERROR_CONTINUE);
    isl_ctx_set_max_operations(context_, kOperationsPerQuestion);
    watchdog_ = std::make_unique<Watchdog>(context_);
  }
  return context_;
}

bool Solver::hasFailed() { return isl_ctx_last_error(context()) != isl_error_none; }

void Solver::startQuestion() {
  if (questionsLeft_ > 0) questionsLeft_ -= hasFailed() ? kQuestionsPerFailure : 1;
  if (questionsLeft_ <= 0) return isl_ctx_set_max_operations(context(), 1);
  watchdog_->startQuestion();
  isl_ctx_reset_error(context());
  isl_ctx_reset_operations(context());
}

Set Solver::everything() { return Set(isl_set_universe(isl_space_set_alloc(context(), 0, 0))); }
Set Solver::nothing() { return Set(isl_set_empty(isl_space_set_alloc(context(), 0, 0))); }

Affine Solver::constant(Wide value) {
  return Affine(isl_pw_aff_val_on_domain(everything().take(), valueOf(context(), value)));
}

Affine Solver::named(const std::string& name) {
  isl_id* id = isl_id_alloc(context(), name.c_str(), nullptr);
  isl_space* space = isl_space_add_param_id(isl_space_set_alloc(context_, 0, 0), isl_id_copy(id));
  return Affine(isl_pw_aff_from_aff(isl_aff_param_on_domain_space_id(space, id)));
}

std::string Solver::nameOf(const Monomial& monomial) {
  const auto [found, isNew] = numbers_.emplace(monomial, monomials_.size());
  if (isNew) monomials_.push_back(monomial);
  return (monomial.isLaunchInvariant() ? kInvariant : kOfItem) + std::to_string(found->second);
}

const Monomial& Solver::monomialNamed(const std::string& name) const {
  return monomials_.at(std::stoul(name.substr(1)));
}

Affine Solver::unknown(const Monomial& monomial) { return named(nameOf(monomial)); }
Affine Solver::auxiliary(std::size_t number) { return named(kAuxiliary + std::to_string(number)); }

Set Solver::forOtherItem(Set set) {
  forEachOfItem(isl_set_get_space(set.get()), [&](int position, isl_id* id) {
    set = Set(isl_set_set_dim_id(set.take(), isl_dim_param, position, id));
  });
  return set;
}

Affine Solver::forOtherItem(Affine affine) {
  forEachOfItem(isl_pw_aff_get_space(affine.get()), [&](int position, isl_id* id) {
    affine = Affine(isl_pw_aff_set_dim_id(affine.take(), isl_dim_param, position, id));
  });
  return affine;
}

Set Solver::eliminate(Set set, Unknowns which) {
  for (int i = isl_set_dim(set.get(), isl_dim_param) - 1; set && i >= 0; --i) {
    const char kind = isl_set_get_dim_name(set.get(), isl_dim_param, i)[0];
    if (kind == kOfOtherItem || (kind == kOfItem && which != Unknowns::OfOtherItem) ||
        (kind == kAuxiliary && which == Unknowns::All)) {
      set = Set(isl_set_project_out(set.take(), isl_dim_param, i, 1));
    }
  }
  return set;
}

bool Solver::isSurelyEmpty(const Set& set) {
  return isl_set_is_empty(set.get()) == isl_bool_true && !hasFailed();
}

bool Solver::isSurelyInhabited(const Set& set) {
  return isl_set_is_empty(set.get()) == isl_bool_false && !hasFailed();
}

Expr Solver::toCondition(Set set, Set known) {
  if (isSurelyEmpty(set)) return host_.context().boolean(false);
  for (int i = 0; i < isl_set_dim(set.get(), isl_dim_param); ++i) {
    const std::string name = isl_set_get_dim_name(set.get(), isl_dim_param, i);
    const Expr atom = name[0] == kInvariant ? monomialNamed(name).single() : Expr();
    if (atom && rangeOfKind(atom).least == 0) known = known & isAtMost(constant(0), named(name));
  }
  isl_set* plain = isl_set_params(isl_set_coalesce(isl_set_compute_divs(set.take())));
  plain = isl_set_gist(plain, isl_set_params(known.take()));
  if (plain == nullptr) return {};
  isl_ast_build* build = isl_ast_build_from_context(isl_set_universe(isl_set_get_space(plain)));
  const Expr condition = AstReader(*this).read(isl_ast_build_expr_from_set(build, plain));
  isl_ast_build_free(build);
  return hasFailed() ? Expr() : asCondition(condition);
}

std::optional<std::vector<Expr>> Solver::pickPoint(Set set, std::span<const Expr> variables) {
  std::vector<Expr> point;
  if (variables.empty()) return point;
  for (unsigned i = 0; i < variables.size(); ++i) {
    const std::string name = nameOf(Monomial(variables[i]));
    const int position = isl_set_find_dim_by_name(set.get(), isl_dim_param, name.c_str());
    if (position < 0) return std::nullopt;
    set = Set(isl_set_move_dims(set.take(), isl_dim_set, i, isl_dim_param, position, 1));
  }
  isl_pw_multi_aff* first = isl_set_lexmin_pw_multi_aff(eliminate(set, Unknowns::All).take());
  if (first == nullptr) return std::nullopt;
  isl_ast_build* build =
      isl_ast_build_from_context(isl_set_universe(isl_pw_multi_aff_get_domain_space(first)));
  for (int i = 0; i < std::ssize(variables); ++i) {
    isl_pw_aff* value = isl_pw_multi_aff_get_at(first, i);
    point.push_back(AstReader(*this).read(isl_ast_build_expr_from_pw_aff(build, value)));
  }
  isl_ast_build_free(build);
  isl_pw_multi_aff_free(first);
  if (hasFailed() || std::ranges::find(point, Expr()) != point.end()) return std::nullopt;
  return point;
}

}  // namespace ndk::safety
