// opencl_once [OPTION VALUE]...
// Casts a tensor on opencl:0 in a process of its own, and prints the result and
// the counters of programs.

#include <iostream>

#include "mortise/host/host.h"

namespace mortise {
namespace {

absl::Status CastOnce(std::span<char*> words) {
  const Context context;
  MORTISE_ASSIGN_OR_RETURN(const Host host, Host::Create());
  MORTISE_RETURN_IF_ERROR(host.Discover());
  for (; words.size() >= 2; words = words.subspan(2)) {
    MORTISE_RETURN_IF_ERROR(host.SetOption("opencl", words[0], words[1]));
  }
  MORTISE_ASSIGN_OR_RETURN(const Place place,
                           host.OpenPlace(context, "opencl:0"));
  MORTISE_ASSIGN_OR_RETURN(const Tensor x,
                           place.Create<uint8_t>(context, {}, {42}));
  MORTISE_ASSIGN_OR_RETURN(
      const Tensor y, place.Run(context, {"Cast", {{"dtype", "int32"}}}, {x}));
  MORTISE_ASSIGN_OR_RETURN(const auto values, y.Read<int32_t>(context));
  std::cout << values[0];
  constexpr std::string_view kPrefix = "opencl.programs.";
  for (const auto& [name, count] : host.Counters()) {
    if (!name.starts_with(kPrefix)) continue;
    std::cout << ' ' << name.substr(kPrefix.size()) << '=' << count;
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace mortise

int main(int argc, char** argv) {
  const absl::Status status = mortise::CastOnce({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
