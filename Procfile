bot: loopline bot
worker: loopline worker
