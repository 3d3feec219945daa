// How the commands that only look print what they find.

#ifndef MORTISE_FRONTENDS_CLI_ANSWER_H_
#define MORTISE_FRONTENDS_CLI_ANSWER_H_

#include <algorithm>
#include <nlohmann/json.hpp>

#include "commands.h"

namespace mortise::cli {

using Json = nlohmann::ordered_json;

// Prints each item as it comes: as text, or as an element of one JSON array.
class Answer {
 public:
  explicit Answer(const Invocation& run) : run_(run) {}
  ~Answer() {
    if (run_.arguments.json) run_.console.Print(empty_ ? "[]\n" : "\n]\n");
  }

  void Add(const Json& item, std::string_view text) {
    if (!run_.arguments.json) return run_.console.Print(text);
    run_.console.Print(std::exchange(empty_, false) ? "[\n" : ",\n");
    run_.console.Print(
        item.dump(-1, ' ', true, Json::error_handler_t::replace));
  }

 private:
  const Invocation& run_;
  bool empty_ = true;
};

// Fills a column of a table, and leaves at least one space after the text.
inline std::string Padded(std::string text, size_t width) {
  text.resize(std::max(text.size() + 1, width), ' ');
  return text;
}

}  // namespace mortise::cli

#endif  // MORTISE_FRONTENDS_CLI_ANSWER_H_
