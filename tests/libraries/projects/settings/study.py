from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="lab_", env_file=".env")
    rate: float = 0.1
    steps: int = 1


def measure(seed):
    settings = Settings()
    return {"score": seed + settings.rate * settings.steps}
