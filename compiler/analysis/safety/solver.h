#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "compiler/analysis/safety/host.h"

struct isl_ctx;
struct isl_set;
struct isl_pw_aff;

/// Exact reasoning about integer linear constraints, by isl.
namespace ndk::safety {

class Watchdog;

isl_set* retain(isl_set* set);
isl_pw_aff* retain(isl_pw_aff* affine);
void release(isl_set* set);
void release(isl_pw_aff* affine);

/// Owns an isl object. It is null once the budget has run out, as is all that is made from it.
template <class T>
class Handle {
 public:
  explicit Handle(T* object = nullptr) : object_(object) {}
  Handle(const Handle& other) : object_(retain(other.object_)) {}
  Handle(Handle&& other) noexcept : object_(other.take()) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Handle() { release(object_); }

  explicit operator bool() const { return object_ != nullptr; }
  T* get() const { return object_; }
  T* take() { return std::exchange(object_, nullptr); }

 private:
  T* object_;
};

/// A condition on unknowns, and a piecewise quasi-affine function of them.
using Set = Handle<isl_set>;
using Affine = Handle<isl_pw_aff>;

Set operator&(Set a, Set b);
Set operator|(Set a, Set b);
Set operator-(Set a, Set b);
/// The same points in fewer convex pieces. Each `min` or `max` splits a set in two, and an
/// intersection has a piece for each pair, so sets that pile up must be merged first.
Set coalesced(Set set);
Affine operator+(Affine a, Affine b);
Affine operator-(Affine a, Affine b);
Affine operator*(Affine a, Wide factor);
Set isEqual(Affine a, Affine b);
Set isLess(Affine a, Affine b);
Set isAtMost(Affine a, Affine b);
/// `Min` or `Max`.
Affine extremum(ir::Op op, Affine a, Affine b);
/// `Div`, `Rem`, `FloorDiv` or `Mod`, by a positive constant.
Affine divided(ir::Op op, Affine a, Wide divisor);
Affine chosen(Set condition, Affine then, Affine otherwise);

/// Which unknowns to remove from a set. Launch-invariant ones always stay.
enum class Unknowns : std::uint8_t { OfOtherItem, OfItems, All };

/// Names the unknowns and rations the work. It must outlive its sets.
class Solver {
 public:
  explicit Solver(Host& host);
  ~Solver();

  /// Gives the next question a fresh share of the kernel's budget, while that lasts.
  void startQuestion();

  Set everything();
  Set nothing();
  Affine constant(Wide value);
  Affine unknown(const Monomial& monomial);
  /// An unknown that belongs to no item, such as an index of the element that two share.
  Affine auxiliary(std::size_t number);

  /// The same for a second item: every unknown that is not launch-invariant becomes a new one.
  Set forOtherItem(Set set);
  Affine forOtherItem(Affine affine);
  Set eliminate(Set set, Unknowns which);

  /// False if the budget ran out.
  bool isSurelyEmpty(const Set& set);
  bool isSurelyInhabited(const Set& set);

  /// The size expression for a set of launch-invariant unknowns, simplified by `known`; or null.
  ir::Expr toCondition(Set set, Set known);
  /// Size expressions for `variables` at one point of `set`, right wherever it has any.
  std::optional<std::vector<ir::Expr>> pickPoint(Set set, std::span<const ir::Expr> variables);

 private:
  friend class AstReader;
  isl_ctx* context();
  bool hasFailed();
  Affine named(const std::string& name);
  std::string nameOf(const Monomial& monomial);
  const Monomial& monomialNamed(const std::string& name) const;

  Host& host_;
  isl_ctx* context_ = nullptr;
  std::unique_ptr<Watchdog> watchdog_;
  int questionsLeft_;
  std::map<Monomial, std::size_t> numbers_;
  std::vector<Monomial> monomials_;
};

}  // namespace ndk::safety
