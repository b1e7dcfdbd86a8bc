# cmake -DFOLDER=conf -DOUTPUT=builtin.cpp -P embed.cmake: writes the source of builtin_files().

file(GLOB_RECURSE paths RELATIVE ${FOLDER} ${FOLDER}/*.yaml)
set(entries "")
foreach(path IN LISTS paths)
  file(READ ${FOLDER}/${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND entries "      {\"${path}\", \"${escaped}\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"config/builtin.hpp\"

std::span<const xrun::config::BuiltinFile> xrun::config::builtin_files() {
  static constexpr BuiltinFile files[] = {
${entries}  };
  return files;
}
")
