// Qt's strings and containers are stored as the standard library's.
#ifndef HPVM_DCLIB_ADAPTERS_QT_HPP
#define HPVM_DCLIB_ADAPTERS_QT_HPP

#include <QByteArray>
#include <QHash>
#include <QList>
#include <QMap>
#include <QSet>
#include <QString>
#include <QVector>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "elements.hpp"

namespace hpvm {

// Qt tells a null string from an empty one.
template <>
struct stored_as<QString> {
  using type = std::optional<std::u16string>;

  static type store(const QString& text) {
    const auto* units = reinterpret_cast<const char16_t*>(text.constData());
    return text.isNull() ? type()
                         : type(std::in_place, units, static_cast<std::size_t>(text.size()));
  }

  // fromUtf16 would drop a byte order mark.
  static QString rebuild(const type& units) {
    return units ? QString(reinterpret_cast<const QChar*>(units->data()),
                           static_cast<QString::size_type>(units->size()))
                 : QString();
  }
};

template <>
struct stored_as<QByteArray> {
  using type = std::optional<std::string>;

  static type store(const QByteArray& bytes) {
    return bytes.isNull() ? type() : type(bytes.toStdString());
  }

  static QByteArray rebuild(const type& bytes) {
    return bytes ? QByteArray::fromStdString(*bytes) : QByteArray();
  }
};

template <class T>
struct stored_as<QList<T>> : stored_as_elements<QList<T>, T> {};

template <class T>
struct stored_as<QSet<T>> : stored_as_elements<QSet<T>, T> {};

// From Qt 6 on it is a QList.
#if QT_VERSION_MAJOR < 6
template <class T>
struct stored_as<QVector<T>> : stored_as_elements<QVector<T>, T> {};
#endif

namespace detail {

// The iterators of Qt's maps give values alone.
template <class Map>
struct QtMap : OwnsElements {
  using type = std::vector<std::pair<typename Map::key_type, typename Map::mapped_type>>;

  static type store(const Map& map) {
    type entries;
    entries.reserve(static_cast<std::size_t>(map.size()));
    for (auto entry = map.cbegin(); entry != map.cend(); ++entry) {
      entries.emplace_back(entry.key(), entry.value());
    }
    return entries;
  }

  static Map rebuild(const type& entries) {
    Map map;
    for (const auto& [key, value] : entries) {
      map.insert(key, value);
    }
    return map;
  }
};

}  // namespace detail

template <class Key, class Value>
struct stored_as<QMap<Key, Value>> : detail::QtMap<QMap<Key, Value>> {};

template <class Key, class Value>
struct stored_as<QHash<Key, Value>> : detail::QtMap<QHash<Key, Value>> {};

}  // namespace hpvm

#endif
