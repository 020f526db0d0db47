import json
import logging

import hydra

log = logging.getLogger(__name__)


@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(config):
    log.info("training")
    print(json.dumps({"score": config.seed + config.optimiser.rate * int(config.steps)}))


if __name__ == "__main__":
    main()
