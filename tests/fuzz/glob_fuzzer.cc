// The input is a pattern and, after a newline, a name to match with it.

#include <cstdlib>

#include "files/glob_pattern.h"
#include "mortise/host/uri.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace mortise;
  using namespace mortise::host;
  const std::string_view input(data, size);
  const std::string_view text = input.substr(0, input.find('\n'));
  const std::string name(input.substr(std::min(size, text.size() + 1)));
  const absl::StatusOr<GlobPattern> pattern = ParseGlob(text);
  if (!pattern.ok()) return 0;

  if (ParseUri(pattern->base).origin != ParseUri(text).origin) std::abort();
  for (const GlobStep& step : pattern->steps) {
    if (step.text.find('/') != std::string::npos) std::abort();
    // A star at the front can only widen what matches.
    if (step.kind == GlobStep::Kind::kWildcard &&
        MatchesWildcard(step.text, name) &&
        !MatchesWildcard("*" + step.text, name)) {
      std::abort();
    }
  }
  return 0;
}
