#include "compiler/support/diagnostics.h"

namespace ndk {

// Each name needs an entry in docs/errors.md and a test in test/spec.
std::vector<std::string_view> diagnosticNames() {
  return {
      // Syntax.
      "encoding",
      "stray-character",
      "invalid-literal",
      "syntax",
      "cuda-construct",
      "limit",
      // Files and signatures.
      "import",
      "no-kernel",
      "unnamed-kernel",
      "redefinition",
      "invalid-shape",
      "invalid-axis",
      "zero-step",
      "ellipsis",
      "in-place-mismatch",
      "invalid-initial-value",
      "invalid-attribute",
      // Bodies.
      "unknown-name",
      "unknown-type",
      "unknown-member",
      "not-a-value",
      "not-callable",
      "not-constant",
      "not-assignable",
      "read-only",
      "rank-mismatch",
      "shape-mismatch",
      "index-type",
      "type-mismatch",
      "discarded-imaginary",
      "literal-range",
      "integer-division",
      "empty-range",
      "chained-comparison",
      "pointer-offset",
      "argument-count",
      "unbound-generic",
      "recursion",
      "missing-return",
      "misplaced-statement",
      "duplicate-case",
      "invalid-atomic",
      "invalid-reduction",
      "invalid-format",
      // Analysis.
      "race",
      "possible-race",
      "overwritten",
      "out-of-bounds",
      "no-initial-value",
      "float-into-integer",
      "block-rank",
      // Derivatives.
      "not-differentiable",
  };
}

}  // namespace ndk
