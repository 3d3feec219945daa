// The input is a URI and, after a newline, a name to join to it.

#include <cstdlib>

#include "files/tree.h"
#include "mortise/host/uri.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace mortise;
  const std::string_view input(data, size);
  const std::string_view text = input.substr(0, input.find('\n'));
  const Uri uri = ParseUri(text);

  // Nothing is lost or made up.
  if (Cat(uri.origin, uri.path) != text &&
      !(uri.origin == text && uri.path == "/"))
    std::abort();
  if (!uri.origin.empty() &&
      Cat(uri.scheme, "://", uri.authority) != uri.origin)
    std::abort();
  if (!text.starts_with(Cat(host::Parent(text), BaseName(text)))) std::abort();
  if (Printable(Printable(text)) != Printable(text)) std::abort();

  // An entry's name stays in its directory's store, and comes back out.
  const std::string_view name = input.substr(std::min(size, text.size() + 1));
  if (name.empty() || name.find('/') != std::string_view::npos) return 0;
  const std::string child = Join(text, name);
  if (ParseUri(child).origin != uri.origin || BaseName(child) != name)
    std::abort();
  return 0;
}
