find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(package IN ITEMS jansson libcares libcrypto libcurl libevent_core libidn2
                         libssl libxxhash sqlite3 yaml-0.1)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET GLOBAL ${package})
endforeach()

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wvla -Wundef -Wcast-qual
                    -Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough
                    $<$<BOOL:${TOLLHOUSE_WERROR}>:-Werror>)

# One library per directory. A module may use only modules on earlier rows.
function(module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "ROW" "USES;PACKAGES")
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c ${name}/*.h)
  list(TRANSFORM module_PACKAGES PREPEND PkgConfig::)
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${module_USES} ${module_PACKAGES} Threads::Threads)
endfunction()

module(base     ROW 0 PACKAGES libcrypto libxxhash)
module(http     ROW 1 USES base PACKAGES libidn2)
module(net      ROW 1 USES base PACKAGES libevent_core libcares)
module(h1       ROW 2 USES http net)
module(tunnel   ROW 2 USES http net)
module(tls      ROW 2 USES http net PACKAGES libssl)
module(policy   ROW 2 USES http)
module(secret   ROW 2 USES http)
module(audit    ROW 2 USES http PACKAGES jansson)
module(store    ROW 2 USES base PACKAGES sqlite3)
module(task     ROW 3 USES store audit secret policy PACKAGES jansson)
module(upstream ROW 4 USES h1 tunnel tls policy task)
module(settings ROW 4 USES policy secret task PACKAGES yaml-0.1)
module(gateway  ROW 5 USES settings upstream task)
module(admin    ROW 5 USES settings task h1 PACKAGES jansson)
module(server   ROW 6 USES gateway admin)
module(cli      ROW 7 USES server PACKAGES libcurl)

add_executable(tollhouse main.c)
target_link_libraries(tollhouse PRIVATE cli)
set_target_properties(tollhouse PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
