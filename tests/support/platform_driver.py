class Driver:
    """What driving a platform comes to, unless that platform says otherwise."""

    def __init__(self, server):
        self.server = server
        self.timings = {"resend_pauses": (0.02,)}

    def user(self, number):
        return number

    def private(self, number=1):
        return self.server.private(number)

    def group(self):
        return self.server.group()

    def say_with_file(self, chat, text, file):
        chat.say(text, file=file)

    def code(self, message):
        return message.marked("pre")

    def bold(self, message):
        return message.marked("bold")

    def pings(self, message):
        return message.pings
