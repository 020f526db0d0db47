import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    Trainer,
    TrainingArguments,
    set_seed,
)

RATE = 0.1


def measure(seed):
    set_seed(seed)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    model = BertForSequenceClassification(BertConfig(vocab_size=20, num_hidden_layers=1, **sizes))
    rows = [{"input_ids": torch.randint(20, (6,)), "labels": i % 2} for i in range(16)]
    arguments = TrainingArguments(
        output_dir="output",
        learning_rate=RATE,
        num_train_epochs=2,
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=True,
        seed=seed,
    )
    trainer = Trainer(model=model, args=arguments, train_dataset=rows, eval_dataset=rows)
    trainer.train()
    return {"score": trainer.evaluate()["eval_loss"]}
