#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "trainer/settings.hpp"

namespace xrun::trainer {

// Makes the part that a config section asks for with its key `name`.
template <class Product, class... Context>
class Registry {
 public:
  using Factory = std::function<Product(const Settings& section, Context...)>;

  // Replaces any factory of that name.
  void add(const std::string& name, Factory factory) { factories_[name] = std::move(factory); }

  Product make(const Settings& section, Context... context) const {
    std::vector<std::string_view> names;
    names.reserve(factories_.size());
    for (const auto& entry : factories_) names.emplace_back(entry.first);
    return factories_.at(section.choice("name", names))(section, context...);
  }

 private:
  std::map<std::string, Factory> factories_;
};

}  // namespace xrun::trainer
