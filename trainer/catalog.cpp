#include "xrun/trainer/catalog.hpp"

#include "trainer/built_in.hpp"

namespace xrun::trainer {

Catalog Catalog::built_in() {
  Catalog catalog;
  catalog.tasks.add("supervised", make_supervised_task);

  catalog.models.add("mlp", make_mlp);
  catalog.models.add("cnn", make_cnn);
  catalog.models.add("resnet18", make_resnet18);
  catalog.models.add("resnet50", make_resnet50);
  catalog.models.add("torchscript", load_torchscript);

  catalog.data.add("digits", load_digits);
  catalog.data.add("mnist", load_idx);
  catalog.data.add("fashion_mnist", load_idx);
  catalog.data.add("image_folder", load_image_folder);
  catalog.data.add("csv", load_csv);

  catalog.optimizers.add("sgd", make_sgd);
  catalog.optimizers.add("adam", make_adam);
  catalog.optimizers.add("adamw", make_adamw);

  catalog.schedules.add("constant", constant_schedule);
  catalog.schedules.add("step", step_schedule);
  catalog.schedules.add("cosine", cosine_schedule);
  return catalog;
}

}  // namespace xrun::trainer
