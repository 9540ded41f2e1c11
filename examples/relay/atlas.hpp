// The types that the three programs share. They have no serialization code.
#ifndef RELAY_ATLAS_HPP
#define RELAY_ATLAS_HPP

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdio>
#include <cstdlib>
#include <hpvm_dclib.hpp>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct City {
  std::string name;
  std::vector<std::weak_ptr<City>> roads;
};

struct Atlas {
  std::map<std::string, std::shared_ptr<City>> cities;
  std::shared_ptr<City> capital;

  // Adds a city with a road to the capital, or the capital itself.
  void add(const std::string& name) {
    const auto city = cities[name] = std::make_shared<City>(City{name, {}});
    if (!capital) {
      capital = city;
      return;
    }
    city->roads.emplace_back(capital);
    capital->roads.emplace_back(city);
  }
};

// Gives the value, or prints the error and exits.
template <class T>
T or_exit(hpvm::Result<T> result) {
  if (!result) {
    std::fprintf(stderr, "%s\n", result.error().message());
    std::exit(1);
  }
  if constexpr (!std::is_void_v<T>) {
    return *std::move(result);
  }
}

inline sockaddr_un address_of(const std::string& path) {
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

#endif
