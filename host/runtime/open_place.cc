// From a device's name to its place.

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/mutex.h"
#include "runtime/place.h"

namespace mortise::host {
namespace {

constexpr int kDeepest = 16;
constexpr size_t kLongestName = 64 << 10;

// Parses a device's name, and opens its places from the inside out. The grammar
// is:
//
// name := type [":" index] | type "(" name {"," name} ")"
class PlaceOpener {
 public:
  PlaceOpener(const Context& context, const std::shared_ptr<Core>& core,
              std::string_view text)
      : context_(context), core_(core), rest_(text) {}

  absl::StatusOr<Place> OpenAll() {
    if (rest_.size() > kLongestName) return Malformed("a shorter name");
    MORTISE_ASSIGN_OR_RETURN(Place place, Open(0));
    if (!rest_.empty()) return Malformed("the end");
    return place;
  }

 private:
  absl::StatusOr<Place> Open(int depth) {
    if (depth > kDeepest) {
      return Error(MORTISE_INVALID_ARGUMENT, "devices nest at most ", kDeepest,
                   " deep");
    }
    const std::string type = Word();
    if (type.empty()) return Malformed("a device type");
    if (!Take('(')) {
      uint64_t index = 0;
      if (Take(':') && !absl::SimpleAtoi(Word(), &index))
        return Malformed("a number after ':'");
      return Shared(Cat(type, ":", index), [&] {
        return NewHardwarePlace(context_, core_, type, index);
      });
    }
    std::vector<Place> components;
    std::string name = type;
    do {
      MORTISE_ASSIGN_OR_RETURN(Place component, Open(depth + 1));
      name += Cat(components.empty() ? "(" : ",", component.name());
      components.push_back(std::move(component));
    } while (Take(','));
    if (!Take(')')) return Malformed("',' or ')'");
    name += ")";
    return Shared(name, [&] {
      return NewCompositePlace(context_, core_, type, name, components);
    });
  }

  // The open place of that name, or else a new one.
  absl::StatusOr<Place> Shared(
      const std::string& name,
      absl::FunctionRef<absl::StatusOr<Place>()> make) {
    if (Place found = Lookup(name, nullptr); found.get()) return found;
    MORTISE_ASSIGN_OR_RETURN(const Place made, make());
    const Place winner = Lookup(name, made.get());
    return winner.get() ? winner : made;
  }

  // Gives the open place of that name. If there is none, it gives null, and
  // lists `instead` under the name unless that is null too.
  Place Lookup(const std::string& name, mortise_place* instead) {
    Core::OpenPlaces& places = core_->places();
    const MutexLock lock(places.mutex);
    const auto found = places.by_name.find(name);
    if (found != places.by_name.end() && !found->second->stamp.inherited()) {
      // A place with no references is being destroyed, and must not be revived.
      std::atomic<int64_t>& references = found->second->references;
      for (int64_t count = references; count > 0;) {
        if (references.compare_exchange_weak(count, count + 1)) {
          return {Runtime(), found->second};
        }
      }
    }
    if (instead) places.by_name[name] = instead;
    return {};
  }

  void SkipSpaces() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  }

  std::string Word() {
    SkipSpaces();
    std::string word(rest_.substr(0, rest_.find_first_of(" :(),")));
    rest_.remove_prefix(word.size());
    SkipSpaces();
    absl::AsciiStrToLower(&word);
    return word;
  }

  bool Take(char mark) {
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    SkipSpaces();
    return true;
  }

  absl::Status Malformed(std::string_view expected) const {
    return Error(MORTISE_INVALID_ARGUMENT, "expected ", expected,
                 rest_.empty() ? "" : Cat(" at ", Quote(rest_)),
                 "; a device is named like cpu:0 or parallel(cpu:0,cpu:1)");
  }

  const Context& context_;
  const std::shared_ptr<Core>& core_;
  std::string_view rest_;
};

}  // namespace

absl::StatusOr<Place> OpenPlace(const Context& context,
                                const std::shared_ptr<Core>& core,
                                std::string_view name) {
  auto place = PlaceOpener(context, core, name).OpenAll();
  if (place.ok()) return place;
  return WithPrefix(place.status(), Cat("open device ", Quote(name)));
}

void Unlist(mortise_place* place) {
  Core::OpenPlaces& places = place->core->places();
  const MutexLock lock(places.mutex);
  const auto found = places.by_name.find(place->name);
  if (found != places.by_name.end() && found->second == place)
    places.by_name.erase(found);
}

}  // namespace mortise::host
