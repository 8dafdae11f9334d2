#pragma once

#include <deque>

#include "compiler/sema/unit.h"

namespace ndk::sema {

/// The names in scope: those of the kernel or of the func being inlined, then the file's constants.
class Scopes {
 public:
  /// A func's scope hides the names of its caller.
  enum class Kind : std::uint8_t { Block, Func };

  /// Keeps a new innermost scope open while it lives.
  class Guard {
   public:
    explicit Guard(Scopes& scopes, Kind kind = Kind::Block);
    Guard(const Guard&) = delete;
    ~Guard();

   private:
    Scopes& owner_;
    std::size_t outerFirst_;
  };

  explicit Scopes(Unit& unit) : unit_(unit), reporter_(unit.reporter) {}

  bool isInFunc() const { return first_ > 0; }
  /// Adds `symbol` to the innermost scope, unless the name is taken there, which is an error.
  void declare(const syntax::Name& name, Symbol symbol);
  /// The innermost scope's symbol for `name`, to be changed. A missing one is added as `Invalid`.
  Symbol& innermost(std::string_view name) { return scopes_.back()[name]; }

  /// These give null if there is none, or if `node` is not a bare name. They report nothing.
  const Symbol* find(std::string_view name) const;
  const Symbol* find(const syntax::Expr& node) const;
  std::shared_ptr<const ArrayView> arrayNamed(const syntax::Expr& node) const;
  /// The axis whose bare index `node` is, or -1.
  int bareAxis(const syntax::Expr& node) const;

  /// Reports a name that is not a type's. An unbound generic gives nothing, but is no error.
  MaybeType typeNamed(const syntax::Name& name);
  /// Reports each name once.
  void reportUnknown(const syntax::Name& name, bool mayBeLocal);
  Diagnostic& noteDeclaration(Diagnostic& diagnostic, std::string_view name) const;

 private:
  Unit& unit_;
  Reporter& reporter_;
  std::deque<Scope> scopes_ = std::deque<Scope>(1);
  std::size_t first_ = 0;  ///< The outermost scope that is visible.
  Names unknownNames_;
};

/// True if writing the variables named in `written` may change what `node` gives.
bool mayChange(const Scopes& scopes, const syntax::Expr& node, const Names& written);

}  // namespace ndk::sema
