// Squares a different vector on each of two devices, then sums across them.

#include <iostream>

#include "absl/strings/str_join.h"
#include "mortise/host/host.h"

namespace {

using namespace mortise;

absl::Status Print(const Context& context, const char* label,
                   const Tensor& packed) {
  const Place parallel = packed.place();
  MORTISE_ASSIGN_OR_RETURN(const std::vector<Tensor> parts,
                           parallel.Execute(context, {"Unpack"}, {&packed, 1},
                                            parallel.components().size()));
  std::cout << label;
  for (const Tensor& part : parts) {
    MORTISE_ASSIGN_OR_RETURN(const auto values, part.Read<float>(context));
    std::cout << "  " << part.place().name() << " ["
              << absl::StrJoin(values, ", ") << "]";
  }
  std::cout << "\n";
  return absl::OkStatus();
}

absl::Status Run() {
  const Context context;
  MORTISE_ASSIGN_OR_RETURN(const Host host, Host::Create());
  MORTISE_RETURN_IF_ERROR(host.Discover());
  MORTISE_ASSIGN_OR_RETURN(const Place parallel,
                           host.OpenPlace(context, "parallel(cpu:0,cpu:1)"));
  const std::vector<Place> cpus = parallel.components();

  MORTISE_ASSIGN_OR_RETURN(const Tensor a,
                           cpus[0].Create<float>(context, {3}, {1, 2, 3}));
  MORTISE_ASSIGN_OR_RETURN(const Tensor b,
                           cpus[1].Create<float>(context, {3}, {4, 5, 6}));
  MORTISE_ASSIGN_OR_RETURN(const Tensor x,
                           parallel.Run(context, {"Pack"}, {a, b}));
  MORTISE_ASSIGN_OR_RETURN(const Tensor squares,
                           parallel.Run(context, {"Mul"}, {x, x}));
  MORTISE_ASSIGN_OR_RETURN(
      const Tensor total,
      parallel.Run(context, {"AllReduce", {{"reduction", "sum"}}}, {squares}));

  MORTISE_RETURN_IF_ERROR(Print(context, "x         ", x));
  MORTISE_RETURN_IF_ERROR(Print(context, "x * x     ", squares));
  return Print(context, "all-reduce", total);
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
